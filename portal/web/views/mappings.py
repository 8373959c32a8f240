"""The list of mappings, and one mapping's flow and manifest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from portal.changes.gaps import Gap, GapFinder
from portal.changes.mistakes import mistakes_of
from portal.changes.queries import changes_waiting_on
from portal.documents.generators import renewal_commands
from portal.documents.mapping import MappingSpec
from portal.documents.places import FIND_SUFFIX
from portal.mappings.models import Exposure, Mapping
from portal.mappings.queries import (
    deliveries_for,
    mapping_named,
    mappings_for,
    rendered_manifest,
)
from portal.mappings.revoked import deleted_by_revocation
from portal.policy.regexps import rewritten
from portal.posture.operators import clusters_lacking_reloader
from portal.rollouts.queries import rollouts_for
from portal.web import flows
from portal.web.filters import MappingFilters
from portal.web.paging import page_of
from portal.web.requests import PageRequest
from portal.web.search import find_mappings
from portal.web.spreads import Spread, spreads_of_deliveries
from portal.workloads.queries import summary_of


@dataclass(frozen=True, slots=True)
class Row:
    mapping: Mapping
    spread: Spread
    gaps: Sequence[Gap] = ()

    @property
    def keys(self) -> list[tuple[str, str]]:
        return list(_sources(self.mapping.parsed.spec))

    @property
    def environments(self) -> list[str]:
        return sorted(self.mapping.parsed.spec.environments)


def _sources(spec: MappingSpec) -> dict[tuple[str, str], list[str]]:
    """Return what the Secret takes from each backend and key. A generator has no backend."""
    sources = defaultdict(list)
    for entry in spec.data:
        name, part = entry.secret_key, entry.remote_ref.property or "the value"
        taken = name if part == name else f"{part} as {name}"
        sources[spec.backend_of(entry), entry.remote_ref.key].append(taken)
    for source in spec.data_from:
        backend = spec.backend_of(source)
        if source.extract:
            sources[backend, source.extract.key].append("all fields")
        elif source.find:
            sources[backend, source.find.path + FIND_SUFFIX].append("every key that matches")
        elif source.generate:
            names = (rewritten(key, source.rewrite) or key for key in source.generate.keys)
            sources["", source.generate.generator.noun].extend(names)
    return sources


def _gaps(mappings: Iterable[Mapping], deliveries: QuerySet[Any]) -> dict[UUID, list[Gap]]:
    finder, delivered = GapFinder(), defaultdict(set)
    places = deliveries.filter(removal=None).values_list("mapping_id", "cluster__name", "namespace")
    for mapping_id, cluster, namespace in places:
        delivered[mapping_id].add((cluster, namespace))
    return {mapping.id: finder.gaps_of(mapping, delivered[mapping.id]) for mapping in mappings}


@require_safe
def mapping_list(request: PageRequest) -> HttpResponse:
    actor, filters = request.actor, MappingFilters(request)
    # Ids first, so that the database sorts short rows and not whole documents.
    page = page_of(request, find_mappings(actor, filters).values_list("id", flat=True))
    mappings = mappings_for(actor, removed_too=True).defer("tenant__document", "backend__document")
    by_id = mappings.in_bulk(page.rows)
    deliveries = deliveries_for(actor).filter(mapping_id__in=page.rows)
    spreads = spreads_of_deliveries(deliveries, "mapping_id")
    gaps = _gaps(by_id.values(), deliveries)
    page.rows = [Row(by_id[id_], spreads[id_], gaps[id_]) for id_ in page]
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
    mapping = mapping_named(actor, tenant, name, removed_too=True)
    deliveries = deliveries_for(actor).filter(mapping=mapping)
    spread = spreads_of_deliveries(deliveries, "mapping_id")[mapping.id]
    is_grouped = spread.total > flows.MOST_SINGLY
    singly = [] if is_grouped else list(flows.worst_first(deliveries))
    context = {
        "record": mapping,
        "spec": mapping.parsed.spec,
        "sources": [(*source, parts) for source, parts in _sources(mapping.parsed.spec).items()],
        "renewals": _renewals(mapping),
        "deliveries": singly,
        "groups": flows.groups_of(deliveries) if is_grouped else [],
        "its_deliveries": reverse("web:deliveries", query={"tenant": tenant, "mapping": name}),
        "spread": spread,
        "gaps": _gaps([mapping], deliveries)[mapping.id],
        "remarks": flows.causes_among(deliveries) if is_grouped else flows.remarks_on(singly),
        "lacking_reloader": clusters_lacking_reloader(actor, mapping),
        "waiting": changes_waiting_on(actor, mapping)[:10],
        "mistakes": mistakes_of(mapping),
        "deleted_on": deleted_by_revocation()
        .filter(mapping=mapping)
        .values_list("cluster__name", flat=True),
        "usage": summary_of(deliveries),
        "rolling_out": rollouts_for(actor).filter(members__mapping=mapping).first(),
        "lagging_keys": _lagging_keys(deliveries),
    }
    return render(request, "mappings/detail.html", context)


def _renewals(mapping: Mapping) -> list[str]:
    document = mapping.parsed
    if mapping.removed_at or not document.spec.generates_once:
        return []
    namespaces = sorted(
        {"NAMESPACE" if "*" in d.namespace else d.namespace for d in document.spec.destinations}
    )
    names = document.secret_name, document.external_secret_name
    return [renewal_commands(namespace, *names) for namespace in namespaces]


def _lagging_keys(deliveries: QuerySet[Any]) -> list[str]:
    """The keys that the mapping has dropped, and that Secrets of failing deliveries may hold."""
    stuck = deliveries.filter(removal=None).exclude(cause="").values("id")
    lagging = Exposure.objects.filter(delivery__in=stuck, valid_to=None).exclude(ended_by=None)
    return sorted(lagging.values_list("key", flat=True).distinct())


@require_safe
def manifest(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    mapping = mapping_named(request.actor, tenant, name, removed_too=True)
    deliveries = deliveries_for(request.actor).filter(mapping=mapping)
    page = page_of(request, deliveries.order_by("cluster__name", "namespace"), size=1)
    page.label = " / ".join(part for row in page for part in (row.cluster.name, row.namespace))
    context = {"record": mapping, "page": page, "manifests": map(rendered_manifest, page)}
    return render(request, "mappings/manifest.html", context)
