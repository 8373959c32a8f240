"""A mapping in one place, as an ExternalSecret."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.documents.generators import API_VERSION as GENERATOR_VERSION
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.documents.platform import Route
from portal.documents.specs import entries_of
from portal.operators.restart import mark_for_restart

GROUP = ESO_GROUP

MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
INSTALLATION_LABEL = "secret-portal/installation"
TENANT_LABEL = "secret-portal/tenant"
MAPPING_ANNOTATION = "secret-portal/mapping-id"
CLUSTER_ANNOTATION = "secret-portal/cluster-id"
REVISION_ANNOTATION = "secret-portal/revision"
DIGEST_ANNOTATION = "secret-portal/digest"
REFRESH_ANNOTATION = "force-sync"

_PASSED_TO_ESO = {"refresh_interval", "refresh_policy", "target", "data", "data_from"}


def render_spec(
    document: MappingDocument,
    route: Route | None,
    place: Place,
    *,
    routes: Mapping[str, Route] | None = None,
    generators: Iterable[Json] = (),
) -> Json:
    """`route` is that of `spec.backend`. `generators` are the objects of its `generate` entries."""
    spec = document.spec.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, include=_PASSED_TO_ESO
    )
    target = spec.setdefault("target", {})
    target["name"] = document.secret_name
    # Without a template, ESO copies the portal's own labels onto the Secret.
    template = target.setdefault("template", {})
    if document.spec.expand_templates:
        for texts in (
            template.get("data", {}),
            template.get("metadata", {}).get("annotations", {}),
        ):
            texts.update({name: place.expand(text) for name, text in texts.items()})
    if document.spec.restart_on_rotation:
        mark_for_restart(template)
    generators, usual = iter(generators), route and route.store.normalised()
    for entry in entries_of(spec):
        backend = entry.pop("backend", document.spec.backend)
        if entry.pop("generate", None):
            named = next(generators)
            reference = {"apiVersion": GENERATOR_VERSION, "kind": named["kind"]}
            entry["sourceRef"] = {"generatorRef": reference | {"name": named["name"]}}
        elif route and backend == document.spec.backend:
            spec["secretStoreRef"] = usual
            _spell_key(entry, route, place)
        else:
            other = (routes or {})[backend]
            entry["sourceRef"] = {"storeRef": other.store.normalised()}
            _spell_key(entry, other, place)
    return spec


def _spell_key(entry: Json, route: Route, place: Place) -> None:
    if reference := entry.get("remoteRef") or entry.get("extract"):
        key, fetch = place.expand(reference["key"]), reference.get("metadataPolicy") == "Fetch"
        reference["key"] = route.remote_key(key, reads_metadata=fetch)
    elif "path" in entry["find"]:
        entry["find"]["path"] = place.expand(entry["find"]["path"])


def owner_labels(installation: str, tenant: str) -> dict[str, str]:
    return {
        MANAGED_BY_LABEL: "secret-portal",
        INSTALLATION_LABEL: installation,
        TENANT_LABEL: tenant,
    }


@dataclass(frozen=True, slots=True)
class Stamp:
    """The portal's marks on an object: whose it is, and which approved content it holds."""

    installation: str
    tenant: str
    mapping_id: str
    cluster_id: str
    revision: int
    digest: str
    refresh: str = ""

    @property
    def labels(self) -> dict[str, str]:
        return owner_labels(self.installation, self.tenant)

    @property
    def annotations(self) -> dict[str, str]:
        return {
            MAPPING_ANNOTATION: self.mapping_id,
            CLUSTER_ANNOTATION: self.cluster_id,
            REVISION_ANNOTATION: str(self.revision),
            DIGEST_ANNOTATION: self.digest,
        } | ({REFRESH_ANNOTATION: self.refresh} if self.refresh else {})


def render_object(namespace: str, name: str, spec: Json, stamp: Stamp, version: str = "v1") -> Json:
    return {
        "apiVersion": f"{GROUP}/{version}",
        "kind": "ExternalSecret",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": stamp.labels,
            "annotations": stamp.annotations,
        },
        "spec": spec,
    }
