"""The health of the ESO stores that deliveries use. Their specs are read and not kept."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from portal.documents.canonical import Json
from portal.documents.platform.backend import CLUSTER_STORE
from portal.documents.specs import stores_of
from portal.mappings.records import DeliveryRecord
from syncapp.kube.client import KubeClient, scoped_paths


class StoreName(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def used_by(cls, spec: Json, namespace: str) -> "StoreName":
        return cls._named(spec["secretStoreRef"], namespace)

    @classmethod
    def all_used_by(cls, delivery: DeliveryRecord) -> "list[StoreName]":
        spec = delivery.spec
        is_usual = not delivery.sources and "secretStoreRef" in spec
        stores = [spec["secretStoreRef"]] if is_usual else stores_of(spec)
        return [cls._named(store, delivery.namespace) for store in stores]

    @classmethod
    def _named(cls, store: Json, namespace: str) -> "StoreName":
        return cls(
            store["kind"], "" if store["kind"] == CLUSTER_STORE else namespace, store["name"]
        )


def read_store(raw: Json) -> tuple[StoreName, Json]:
    metadata = raw["metadata"]
    name = StoreName(raw["kind"], metadata.get("namespace", ""), metadata["name"])
    conditions = (raw.get("status") or {}).get("conditions") or ()
    ready: Json = next((c for c in conditions if c.get("type") == "Ready"), {})
    if ready.get("status") == "False":
        health = "not-ready"
    else:
        # ValidationUnknown comes with Ready=True, and proves nothing.
        health = "ready" if ready.get("reason") == "Valid" else "unproven"
    spec = raw.get("spec") or {}
    is_open = name.kind == CLUSTER_STORE and not spec.get("conditions")
    controller = str(spec.get("controller") or "")[:253]
    return name, {"health": health, "openToAll": is_open, "controller": controller}


async def read_stores(
    kube: KubeClient,
    prefix: str,
    namespaces: list[str],
    used: Collection[StoreName],
    listed: Mapping[StoreName, Json] | None = None,
) -> list[Json]:
    """`listed` has the SecretStores, if the pass has read them already."""
    report = []
    for kind in sorted({store.kind for store in used}):
        paths = scoped_paths(
            prefix, f"{kind.lower()}s", [] if kind == CLUSTER_STORE else namespaces
        )
        if listed is not None and kind != CLUSTER_STORE:
            found: list[tuple[StoreName, Json]] | None = list(listed.items())
        else:
            found = await kube.list_if_allowed(paths, read_store, if_not_served=[])
        absent = {"health": "unknown" if found is None else "missing", "openToAll": False}
        known = dict(found or ())
        report += [s._asdict() | known.get(s, absent) for s in sorted(used) if s.kind == kind]
    return report
