"""Choosing objects to adopt, and following the worker that reads them."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from portal.changes.models import Change
from portal.inventory import adopting, queries
from portal.inventory.adoption_plans import confirm_adoption, planned_change, require_author
from portal.inventory.findings import Assessor
from portal.inventory.models import Adoption, AdoptionItem
from portal.refusals import Conflict, Invalid, Malformed, NotFound, TooLarge
from portal.web import confirming
from portal.web.kept_forms import resumable
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page, form_status
from portal.web.views.inventory import SecretFilters, matching


def _chosen_ids(request: PageRequest) -> list[int]:
    if "all" in request.GET:
        rows = matching(request, SecretFilters(request), queries.secrets_for)
        return [row.id for row in rows[: adopting.MAX_OBJECTS + 1] if not row.ended_at]
    given = (request.POST or request.GET).getlist("object")
    if not all(text.isascii() and text.isdecimal() and len(text) < 10 for text in given):
        raise NotFound("unmanaged ExternalSecret")
    return [int(text) for text in given]


@form_page
def adopt(request: PageRequest) -> HttpResponse:
    ids, form, refusal = _chosen_ids(request), request.POST, None
    if not ids:
        messages.info(request, "Tick the ExternalSecrets to adopt, then press Adopt selected.")
        return redirect("web:inventory")
    try:
        tenant, rows = adopting.selection(request.actor, ids)
    except (Conflict, Invalid, TooLarge) as obstacle:
        messages.info(request, obstacle.message)
        return redirect("web:inventory")
    if form.get("action") == "save":
        try:
            adoption = adopting.request_adoption(
                request.actor,
                ids,
                backend=form.get("backend", ""),
                confirm_tracked="confirm_tracked" in form,
                whole_environments="whole_environments" in form,
                dry_run=True,
            )
            return redirect("web:adoption", adoption.id)
        except (Invalid, Malformed) as obstacle:
            refusal = obstacle
    context = {
        "tenant": tenant,
        "rows": queries.mark_waiting(request.actor, Assessor().annotate(rows)),
        "tools": sorted({row.tracked_by for row in rows} - {""}),
        "backends": sorted({grant.name for grant in tenant.parsed.spec.backends}),
        "refusal": refusal,
    }
    return render(request, "inventory/adopt.html", context, status=form_status(request, refusal))


@require_safe
def adoption_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, queries.adoptions_for(request.actor))
    return render(request, "inventory/adoptions.html", {"page": page})


@require_safe
def adoption_detail(request: PageRequest, adoption_id: UUID) -> HttpResponse:
    return _adoption_page(request, queries.adoption_for(request.actor, adoption_id))


@resumable
def confirm(request: PageRequest, adoption_id: UUID) -> HttpResponse:
    adoption = queries.adoption_for(request.actor, adoption_id)
    require_author(request.actor, adoption)
    if adoption.state != Adoption.State.PLANNED:
        return redirect("web:adoption", adoption_id)
    return _adoption_page(request, adoption)


def _adoption_page(request: PageRequest, adoption: Adoption) -> HttpResponse:
    actor, template = request.actor, "inventory/adoption.html"
    items = sorted(adoption.items.all(), key=lambda item: not item.problems)
    is_editor = actor.holds("editor", adoption.tenant.name)
    adoptable = [item for item in items if is_editor and not item.subject.ended_at]
    context: dict[str, Any] = {
        "adoption": adoption,
        "items": items,
        "read": sum(item.state != AdoptionItem.State.WAITING for item in items),
        "to_plan_again": [item.subject for item in adoptable],
        "to_retry": [item.subject for item in adoptable if item.problems],
    }
    if adoption.state != Adoption.State.PLANNED:
        return render(request, template, context)

    def submit(*, secret: str, reason: str = "", ticket: str = "", dry_run: bool = False) -> Change:
        if dry_run:
            return planned_change(adoption)
        return confirm_adoption(actor, adoption.id, reason=reason, ticket=ticket)

    return confirming.confirmation_page(
        request,
        submit,
        title="Adoption",
        verb="Adopt",
        back=reverse("web:inventory"),
        make_plan=confirming.plan_without_choice,
        template=template,
        **context,
    )
