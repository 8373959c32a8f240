"""What clusters hold that the portal does not own."""

from collections.abc import Callable, Iterator
from typing import Any

from django import forms
from django.db.models import Count, QuerySet, Value
from django.db.models.functions import Concat
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.actors import Actor
from portal.fleet.queries import backends_for
from portal.inventory import queries
from portal.inventory.findings import FINDINGS, Assessor
from portal.mappings.states import State
from portal.web.filters import Filters, one_of, search_box
from portal.web.paging import page_of
from portal.web.requests import PageRequest

_STATES = (State.FAILED, State.STALE, State.UNREACHABLE, State.APPLIED, State.SYNCED)
_TOOLS = ("Argo CD", "Flux", "Helm")


class StoreFilters(Filters):
    q = search_box("Search", "Name or namespace")
    tenant = one_of("tenant")
    cluster = one_of("cluster")
    finding = one_of("finding", FINDINGS)
    tool = one_of("tool", _TOOLS)
    show = forms.ChoiceField(required=False, choices=[("", "Present"), ("all", "Former ones too")])


class SecretFilters(StoreFilters):
    state = one_of("state", _STATES)
    field_order = ["q", "tenant", "cluster", "state"]


def matching(request: PageRequest, filters: Filters, rows_for: Callable[..., QuerySet[Any]]) -> Any:
    chosen = filters.chosen
    rows = rows_for(request.actor, ended_too="show" in chosen, tenant=chosen.get("tenant", ""))
    rows = filters.narrow(rows, cluster="cluster__name", tool="tracked_by", state="shown_state")
    if text := chosen.get("q"):
        rows = rows.alias(path=Concat("namespace", Value("/"), "name"))
        rows = rows.filter(path__icontains=text)
    return queries.having_finding(rows, chosen["finding"]) if "finding" in chosen else rows


def _list(request: PageRequest, filters: Filters, rows_for: Callable[..., Any]) -> dict[str, Any]:
    page = page_of(request, matching(request, filters, rows_for))
    Assessor().annotate(page.rows)
    gaps = [entry for entry in queries.coverage_for(request.actor) if entry["gap"]]
    return {"page": page, "filters": filters, "gaps": gaps}


@require_safe
def secret_list(request: PageRequest) -> HttpResponse:
    context = _list(request, SecretFilters(request), queries.secrets_for)
    queries.mark_waiting(request.actor, context["page"].rows)
    by_state = queries.secrets_for(request.actor).order_by().values_list("shown_state")
    counts = dict(by_state.annotate(Count("id")))
    context["counts"] = [(state, counts[state]) for state in _STATES if state in counts]
    context["my_tenants"] = request.actor.tenants_where("editor")
    return render(request, "inventory/secrets.html", context)


@require_safe
def store_list(request: PageRequest) -> HttpResponse:
    context = _list(request, StoreFilters(request), queries.stores_for)
    return render(request, "inventory/stores.html", context)


@require_safe
def secret_detail(request: PageRequest, secret_id: int) -> HttpResponse:
    actor, row = request.actor, queries.secret_for(request.actor, secret_id)
    assessor = Assessor()
    queries.mark_waiting(actor, assessor.annotate([row]))
    adoptions = queries.adoptions_for(actor).filter(items__subject=row)
    context = {
        "row": row,
        "reads": list(_reads(actor, assessor, row)),
        "may_adopt": not row.ended_at and actor.holds("editor", row.tenant),
        "adoptions": adoptions[:5],
    }
    return render(request, "inventory/secret.html", context)


def _reads(actor: Actor, assessor: Assessor, row: Any) -> Iterator[dict[str, Any]]:
    """Add to each reference the `backend` and `short_key` of its key's page, if it has one."""
    visible = set(backends_for(actor).values_list("name", flat=True))
    for reference in row.references:
        keys = assessor.keys(row, reference).items()
        pages = (
            {"backend": name, "short_key": key} for name, key in keys if key and name in visible
        )
        yield reference | ({} if reference["find"] else next(pages, {}))
