"""One cluster's objects without the portal's marks, for another tool to deliver."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from portal.actors import Actor
from portal.audit import log
from portal.changes.estates import stored_estate
from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.documents.fields import DNS_LABEL, Ref
from portal.documents.generators import API_VERSION as GENERATOR_VERSION
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.documents.screening import storable
from portal.fleet.queries import clusters_for, environments_for
from portal.mappings.models import Delivery
from portal.mappings.queries import mappings_for
from portal.policy import delivering
from portal.policy.estate import Estate
from portal.policy.grants import variables_in
from portal.policy.tenant_stores import TenantStore
from portal.refusals import Invalid, Malformed, NotFound
from portal.tenants.access import tenant_named
from portal.transfer.exporting import Export

_LABEL = re.compile(r"([-\w./]+)=([-\w.]*)", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Site:
    name: str
    environment: str
    labels: dict[str, str]
    api_version: str = ""
    is_registered: bool = False


def export_manifests(
    actor: Actor,
    cluster: str,
    *,
    environment: str = "",
    labels: str = "",
    tenant: str = "",
    api_version: str = "",
) -> Export:
    """A cluster that is not registered is described by its environment and its labels."""
    with log.attempt(actor, "export.manifests") as entry:
        mappings = mappings_for(actor)
        if tenant:
            mappings = mappings.filter(tenant=tenant_named(actor, tenant))
        site = _site(actor, cluster, environment, labels)
        exporter = _Exporter(stored_estate(), site, api_version or site.api_version or "v1")
        # Of two that want one name, the older is more likely the one that is there.
        documents = (mapping.parsed for mapping in mappings.order_by("created_at", "name"))
        export = exporter.export(documents, with_stores=actor.reads_everything)
        entry.subject = Ref("Export", site.name, tenant)
        entry.detail = {
            "environment": site.environment,
            "registered": site.is_registered,
            "objects": len(export.documents),
        }
        log.record_reading(actor, entry)
        return export


def _site(actor: Actor, name: str, environment: str, labels: str) -> _Site:
    if cluster := clusters_for(actor).filter(name=storable(name), removed_at=None).first():
        if labels or environment not in ("", cluster.environment.name):
            raise Invalid(f"{name} is registered, with an environment and labels of its own.")
        known = cluster.parsed.metadata.labels
        return _Site(name, cluster.environment.name, known, cluster.status.api_version, True)
    if not environment:
        unknown = NotFound("cluster")
        unknown.message += " For one that is not registered, give its environment."
        raise unknown
    if not environments_for(actor).filter(name=storable(environment)).exists():
        raise NotFound("environment")
    if not re.fullmatch(DNS_LABEL, name):
        raise Malformed.value("cluster", "Use at most 63 lower-case letters, digits and '-'.")
    pairs = [_LABEL.fullmatch(pair.strip()) for pair in labels.split(",") if pair.strip()]
    if not all(pairs):
        raise Malformed.value("labels", "Write labels as in region=eu,tier=edge.")
    return _Site(name, environment, {pair[1]: pair[2] for pair in pairs if pair})


class _Exporter:
    def __init__(self, estate: Estate, site: _Site, version: str) -> None:
        self._estate, self._site, self._version = estate, site, version
        self._names: set[tuple[str, str, str]] = set()
        self._notes: list[str] = []
        contested = Delivery.objects.wanted().filter(cluster__name=site.name, contested=True)
        self._contested = set(contested.values_list("tenant__name", "mapping__name", "namespace"))

    def export(self, documents: Iterable[MappingDocument], *, with_stores: bool) -> Export:
        supporting: dict[tuple[str, str], Json] = {}
        objects: dict[tuple[str, str], Json] = {}
        for document, place in self._allowed(documents):
            rendered = delivering.render(self._estate, document, place)
            name, namespace = document.external_secret_name, place.namespace
            objects[namespace, name] = {
                "apiVersion": f"{ESO_GROUP}/{self._version}",
                "kind": "ExternalSecret",
                "metadata": {"name": name, "namespace": namespace},
                "spec": rendered.spec,
            }
            for generator in rendered.generators:
                supporting[namespace, generator["name"]] = {
                    "apiVersion": GENERATOR_VERSION,
                    "kind": generator["kind"],
                    "metadata": {"name": generator["name"], "namespace": namespace},
                    "spec": generator["spec"],
                }
            for backend in document.spec.backends:
                supporting |= self._store(document, backend, place, is_shown=with_stores)
        ordered = [found[key] for found in (supporting, objects) for key in sorted(found)]
        return Export(ordered, list(dict.fromkeys(self._notes)))

    def _store(
        self, document: MappingDocument, backend: str, place: Place, *, is_shown: bool
    ) -> dict[tuple[str, str], Json]:
        route = self._estate.route_at(backend, place, document.metadata.tenant)
        tenant = self._estate.tenants[document.metadata.tenant]
        if (store := TenantStore.of(tenant, backend, route, place.environment)) is None:
            return {}
        if not is_shown:
            self._notes.append(
                f"The managed stores of {backend} are left out, since they hold its address. "
                "A platform admin or an auditor can export them."
            )
            return {}
        if needed := store.prerequisite(place.namespace):
            what = f"{needed['kind']} {place.namespace}/{needed['metadata']['name']}"
            self._notes.append(f"The cluster also needs the {what}, for its store.")
        return {(place.namespace, route.store.name): store.manifest(place, self._version)}

    def _allowed(
        self, documents: Iterable[MappingDocument]
    ) -> Iterator[tuple[MappingDocument, Place]]:
        site = self._site
        for document in documents:
            for namespace in sorted(set(self._namespaces(document))):
                place = Place(site.environment, site.name, namespace, site.labels)
                if why := self._obstacle(document, place):
                    self._notes.append(f"{document.ref} is left out of {place.namespace}: {why}.")
                else:
                    yield document, place

    def _namespaces(self, document: MappingDocument) -> Iterator[str]:
        site, estate = self._site, self._estate
        for destination in document.spec.destinations:
            if destination.environment != site.environment or not destination.selects(
                site.name, site.labels
            ):
                continue
            if not destination.is_dynamic:
                yield destination.namespace
                continue
            yield from (p.namespace for p in estate.matches(document, destination, [site.name]))
            known = "the portal has no current list of this cluster's, so some or all are missing"
            if not estate.namespaces.unlisted([site.name]):
                known = "these are the ones that match now"
            self._notes.append(
                f"{document.ref} follows the namespaces {destination.selector}: {known}."
            )

    def _obstacle(self, document: MappingDocument, place: Place) -> str:
        """Hold an export to what a push is held to, and claim the object's names if it passes."""
        keys = delivering.keys_by_backend(document, place)
        if missing := place.missing_labels(variables_in(document.spec)):
            return f"the cluster has no label {missing[0]}"
        if not delivering.is_granted(self._estate, document, place, keys):
            return "the tenant's grants do not reach it"
        if delivering.revoked_keys(self._estate, place.environment, keys):
            return "it reads a revoked key"
        names = {
            ("object", place.namespace, document.external_secret_name),
            ("Secret", place.namespace, document.secret_name),
        }
        delivery = (document.metadata.tenant, document.metadata.name, place.namespace)
        if names & self._names or delivery in self._contested:
            return "another mapping has its name there"
        self._names |= names
        return ""
