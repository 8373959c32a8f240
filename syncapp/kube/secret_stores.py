"""Lists, writes and deletes the SecretStores and generators of one cluster."""

from dataclasses import dataclass, field
from datetime import datetime

from portal.documents import generators
from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.documents.platform.backend import MANAGED_STORE_PREFIX
from portal.documents.rendering import DIGEST_ANNOTATION
from portal.documents.specs import entries_of
from portal.mappings.states import Cause
from portal.providers import PROVIDERS
from syncapp.kube.client import KubeClient, scoped_paths
from syncapp.kube.managed_fields import annotations_of, managers_of, name_of
from syncapp.kube.observed import FIELD_MANAGER, parse_time, tracker_of
from syncapp.kube.stores import StoreName, read_store
from syncapp.kube.writes import ONLY_IF_ABSENT, WriteRefused, accepted

# Without Strict, a field that the cluster's CRD lacks would be dropped in silence.
_WRITING = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"}


@dataclass(slots=True)
class ObservedStore:
    name: StoreName
    report: Json
    uid: str
    resource_version: str
    generation: int
    created_at: datetime | None
    is_judged: bool  # An operator has written its status.
    deleting_since: datetime | None
    tracked_by: str
    stamp: str  # The digest that the portal put on it, unless somebody else has changed that.
    editors: list[str]
    labels: Json = field(repr=False)
    annotations: Json = field(repr=False)
    spec: Json = field(repr=False)  # Empty unless it has a name that the portal gives.


def read_observed_store(raw: Json) -> ObservedStore:
    metadata, (name, report) = raw["metadata"], read_store(raw)
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    others = [m for m in managers_of(metadata) if m.get("manager") != FIELD_MANAGER]
    is_restamped = any(f"f:{DIGEST_ANNOTATION}" in annotations_of(m) for m in others)
    spec = raw.get("spec") or {} if name.name.startswith(MANAGED_STORE_PREFIX) else {}
    is_generator = name.kind in generators.BY_KIND
    if is_generator:  # It has no status, and is ready by being there.
        spec, report = generators.without_defaults(spec), report | {"health": "ready"}
    for provider in PROVIDERS.values() if spec else ():
        settings = spec.get("provider", {}).get(provider.imports.eso_name, {})
        for setting, default in provider.store_defaults.items():
            if settings.get(setting) == default:
                del settings[setting]
    return ObservedStore(
        name=name,
        report=report,
        uid=metadata["uid"],
        resource_version=metadata["resourceVersion"],
        generation=metadata.get("generation", 1),
        created_at=parse_time(metadata.get("creationTimestamp")),
        is_judged=is_generator or bool(raw.get("status")),
        deleting_since=parse_time(metadata.get("deletionTimestamp")),
        tracked_by=tracker_of(annotations | labels),
        stamp="" if is_restamped else annotations.get(DIGEST_ANNOTATION, ""),
        editors=sorted({name_of(m) for m in others}),
        labels=labels,
        annotations=annotations,
        spec=spec,
    )


def _stores_named(external_secret: Json) -> set[str]:
    spec = external_secret.get("spec") or {}
    references = [(entry.get("sourceRef") or {}).get("storeRef") for entry in entries_of(spec)]
    references += generators.references_in(spec)
    return {
        reference.get("name", "")
        for reference in filter(None, [spec.get("secretStoreRef"), *references])
        if reference.get("kind") != "ClusterSecretStore"
    }


class SecretStores:
    def __init__(self, kube: KubeClient, version: str) -> None:
        self._kube = kube
        self.version = version
        self._prefix = f"/apis/{ESO_GROUP}/{version}"

    def _collections(self, kind: str, namespaces: list[str]) -> list[str]:
        prefix = f"/apis/{generators.API_VERSION}" if kind in generators.BY_KIND else self._prefix
        return scoped_paths(prefix, f"{kind.lower()}s", namespaces)

    def _path(self, kind: str, namespace: str, name: str) -> str:
        return f"{self._collections(kind, [namespace])[0]}/{name}"

    async def list_all(
        self, namespaces: list[str], kind: str = "SecretStore"
    ) -> dict[StoreName, ObservedStore] | None:
        """Return None if the server will not give them."""
        paths = self._collections(kind, namespaces)
        found = await self._kube.list_if_allowed(paths, read_observed_store)
        return None if found is None else {seen.name: seen for seen in found}

    async def is_in_use(self, name: StoreName) -> bool:
        """Tell whether any ExternalSecret, whoever wrote it, names the store at this moment."""
        paths = scoped_paths(self._prefix, "externalsecrets", [name.namespace])
        named = await self._kube.list_if_allowed(paths, _stores_named)
        if named is None:
            raise WriteRefused(Cause.WRITE_FAILED, "Its ExternalSecrets could not be listed.")
        return any(name.name in names for names in named)

    async def write(self, manifest: Json, over: ObservedStore | None) -> ObservedStore:
        """Create it, or replace the whole spec of what was seen: an apply leaves added fields."""
        metadata = manifest["metadata"]
        path = self._path(manifest["kind"], metadata["namespace"], metadata["name"])
        if over is None:
            absent = manifest | {"metadata": metadata | {"resourceVersion": ONLY_IF_ABSENT}}
            return await self._patch(path, absent, "application/apply-patch+yaml")
        fields = {
            "/metadata/resourceVersion": over.resource_version,
            "/metadata/labels": over.labels | metadata["labels"],
            "/metadata/annotations": over.annotations | metadata["annotations"],
            "/spec": manifest["spec"],
        }
        patch = [{"op": "add", "path": at, "value": value} for at, value in fields.items()]
        return await self._patch(path, patch, "application/json-patch+json")

    async def _patch(self, path: str, body: object, content_type: str) -> ObservedStore:
        reply = await self._kube.request("PATCH", path, _WRITING, body, content_type)
        return read_observed_store(accepted(reply))

    async def delete(self, seen: ObservedStore) -> None:
        options = {"preconditions": {"uid": seen.uid, "resourceVersion": seen.resource_version}}
        path = self._path(*seen.name)
        accepted(await self._kube.request("DELETE", path, body=options))
