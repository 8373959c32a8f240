"""Choosing objects to adopt, and following the worker that reads them."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from portal.inventory import adopting, queries
from portal.inventory.findings import Assessor
from portal.inventory.models import AdoptionItem
from portal.refusals import Invalid, Malformed, NotFound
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
    tenant, rows = adopting.selection(request.actor, ids)
    if form.get("action") == "save":
        try:
            adoption = adopting.request_adoption(
                request.actor,
                ids,
                backend=form.get("backend", ""),
                confirm_tracked="confirm_tracked" in form,
                reason=form.get("reason", ""),
                ticket=form.get("ticket", ""),
            )
            return redirect("web:adoption", adoption.id)
        except (Invalid, Malformed) as obstacle:
            refusal = obstacle
    context = {
        "tenant": tenant,
        "rows": Assessor().annotate(rows),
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
    adoption = queries.adoption_for(request.actor, adoption_id)
    items = sorted(adoption.items.all(), key=lambda item: not item.problems)
    refused = [item.subject for item in items if item.problems and not item.subject.ended_at]
    context = {
        "adoption": adoption,
        "items": items,
        "read": sum(item.state != AdoptionItem.State.WAITING for item in items),
        "to_retry": refused if request.actor.holds("editor", adoption.tenant.name) else [],
    }
    return render(request, "inventory/adoption.html", context)
