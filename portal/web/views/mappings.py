"""The list of mappings, and one mapping's flow and manifest."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, When
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from portal.actors import Actor
from portal.changes.models import Change
from portal.changes.queries import changes_for
from portal.manifests.grants import FIND_SUFFIX
from portal.manifests.mapping import MappingSpec
from portal.mappings.models import Mapping
from portal.mappings.queries import (
    deliveries_for,
    mapping_named,
    mappings_for,
    rendered_manifest,
    shown_detail,
)
from portal.posture.operators import clusters_lacking_reloader
from portal.web.filters import MappingFilters
from portal.web.paging import page_of
from portal.web.requests import PageRequest
from portal.web.search import find_mappings
from portal.web.spreads import WORST_FIRST, Spread, spreads_of_deliveries

_SEVERITY = Case(*(When(shown_state=s.value, then=rank) for rank, s in enumerate(WORST_FIRST)))


@dataclass(frozen=True, slots=True)
class Row:
    mapping: Mapping
    spread: Spread

    @property
    def keys(self) -> list[str]:
        return list(_sources(self.mapping.parsed.spec))

    @property
    def environments(self) -> list[str]:
        return sorted(self.mapping.parsed.spec.environments)


def _sources(spec: MappingSpec) -> dict[str, list[str]]:
    """Return what the Secret takes from each backend key."""
    sources = defaultdict(list)
    for entry in spec.data:
        name, part = entry.secret_key, entry.remote_ref.property or "the value"
        sources[entry.remote_ref.key].append(name if part == name else f"{part} as {name}")
    for source in spec.data_from:
        if source.extract:
            sources[source.extract.key].append("all fields")
        elif source.find:
            sources[source.find.path + FIND_SUFFIX].append("every key that matches")
    return sources


@require_safe
def mapping_list(request: PageRequest) -> HttpResponse:
    actor, filters = request.actor, MappingFilters(request)
    # Ids first, so that the database sorts short rows and not whole documents.
    page = page_of(request, find_mappings(actor, filters).values_list("id", flat=True))
    mappings = mappings_for(actor, removed_too=True).defer("tenant__document", "backend__document")
    by_id = mappings.in_bulk(page.rows)
    deliveries = deliveries_for(actor).filter(mapping_id__in=page.rows)
    spreads = spreads_of_deliveries(deliveries, "mapping_id")
    page.rows = [Row(by_id[mapping_id], spreads[mapping_id]) for mapping_id in page]
    context = {"page": page, "filters": filters, "my_tenants": actor.tenants_where("editor")}
    return render(request, "mappings/list.html", context)


@require_safe
def choose_tenant(request: PageRequest) -> HttpResponse:
    tenants = request.actor.tenants_where("editor")
    if len(tenants) == 1:
        return redirect("web:mapping-new", tenants[0])
    return render(request, "mappings/choose_tenant.html", {"tenants": tenants})


@require_safe
def mapping_detail(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    actor = request.actor
    mapping = mapping_named(actor, tenant, name)
    deliveries = deliveries_for(actor).filter(mapping=mapping)
    page = page_of(request, deliveries.order_by(_SEVERITY, "cluster__name", "namespace"))
    context = {
        "record": mapping,
        "spec": mapping.parsed.spec,
        "sources": list(_sources(mapping.parsed.spec).items()),
        "page": page,
        "spread": spreads_of_deliveries(deliveries, "mapping_id")[mapping.id],
        "failures": _failures(page.rows),
        "lacking_reloader": clusters_lacking_reloader(actor, mapping),
        "waiting": _pending_changes(actor, mapping),
    }
    return render(request, "mappings/detail.html", context)


def _failures(deliveries: list[Any]) -> list[list[Any]]:
    """Group the deliveries that have a cause, so that each explanation is given once."""
    groups = defaultdict(list)
    for delivery in deliveries:
        if delivery.shown_cause:
            groups[delivery.shown_cause, shown_detail(delivery)].append(delivery)
    return list(groups.values())


def _pending_changes(actor: Actor, mapping: Mapping) -> list[Change]:
    pending = changes_for(actor).filter(tenant=mapping.tenant, state=Change.State.PENDING)
    return list(pending.filter(bases__has_key=str(mapping.ref))[:10])


@require_safe
def manifest(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    mapping = mapping_named(request.actor, tenant, name)
    deliveries = deliveries_for(request.actor).filter(mapping=mapping)
    page = page_of(request, deliveries.order_by("cluster__name", "namespace"), size=1)
    page.label = " / ".join(part for row in page for part in (row.cluster.name, row.namespace))
    context = {"record": mapping, "page": page, "manifests": map(rendered_manifest, page)}
    return render(request, "mappings/manifest.html", context)
