"""From the inventory to tenants: a draft of their documents, and the adoption of everything."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from portal.inventory import bulk
from portal.inventory.drafting import draft_estate
from portal.inventory.drafting.teams import label_names
from portal.refusals import Conflict, Invalid, Malformed
from portal.web.kept_forms import resumable
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page, form_status
from portal.web.views.imports import propose_documents

_MOST_SHARED_KEYS = 200


@require_safe
def draft(request: PageRequest) -> HttpResponse:
    drafted = draft_estate(request.actor, request.GET.get("label", ""))
    context = {
        "draft": drafted,
        "shared_keys": drafted.shared_keys[:_MOST_SHARED_KEYS],
        "labels": label_names(),
    }
    return render(request, "inventory/draft.html", context)


@resumable
def propose_draft(request: PageRequest) -> HttpResponse:
    request.actor.require_platform_admin()
    back, next_url = reverse("web:inventory-draft"), reverse("web:adopt-all")
    return propose_documents(request, "Propose the draft", "Inventory", back, next_url)


@form_page
def adopt_all(request: PageRequest) -> HttpResponse:
    request.actor.require_platform_admin()
    if request.method == "POST":
        started = bulk.request_bulk_adoption(
            request.actor,
            confirm_tracked="confirm_tracked" in request.POST,
            whole_environments="whole_environments" in request.POST,
            dry_run=True,
        )
        return redirect("web:bulk-adoption", started.id)
    earlier = bulk.bulk_adoptions_for(request.actor)[:5]
    return render(request, "inventory/adopt_all.html", {"earlier": earlier})


@form_page
def bulk_adoption(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        given = {name: request.POST.get(name, "") for name in ("reason", "ticket")}
        try:
            bulk.confirm_bulk_adoption(request.actor, bulk_id, **given)
            return redirect("web:bulk-adoption", bulk_id)
        except (Conflict, Invalid, Malformed) as obstacle:
            refusal = obstacle
    progress = bulk.progress_of(request.actor, bulk_id)
    context = {
        "progress": progress,
        "page": page_of(request, progress.adoptions),
        "refusal": refusal,
    }
    return render(request, "inventory/bulk.html", context, status=form_status(request, refusal))
