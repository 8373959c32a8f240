"""Which backend a cluster's store stands for, and which of its keys a reference means."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import UUID

from portal.convert.drafts import Draft
from portal.convert.sources import shorten_eso_keys
from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.places import FIND_SUFFIX
from portal.documents.platform import Route
from portal.documents.platform.backend import CLUSTER_STORE
from portal.inventory.models import UnmanagedStore


@dataclass(frozen=True, slots=True)
class Source:
    """The store that an object names, and what is known of it."""

    kind: str
    name: str
    store: UnmanagedStore | None = field(hash=False)  # One that a worker has just read has no id.

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    def is_store_of(self, route: Route) -> bool:
        return (self.kind, self.name) == (route.store.kind, route.store.name)

    def has_provider_of(self, route: Route) -> bool:
        return self.store is None or route.provider in (self.store.provider, "other")

    def has_mount_of(self, route: Route) -> bool:
        if self.store is None or route.kv_mount is None:
            return True
        mount, version = self.store.address.get("mount"), self.store.address.get("version")
        is_plain = "path" not in self.store.address
        return is_plain and mount in ("", route.kv_mount.path) and version == route.kv_mount.version

    def has_address_of(self, route: Route) -> bool:
        declared = route.connection.store_address if route.connection else None
        return self.store is not None and self.store.address == declared

    @property
    def prefix(self) -> str:
        return str(self.store.address.get("prefix") or "") if self.store else ""

    @property
    def keys_name_mount(self) -> bool:
        return self.store is not None and self.store.address.get("mount") == ""

    def short_key(self, reference: Json, route: Route) -> str | None:
        """Spell a stored reference as grants do. None is for one that leaves the route's mount."""
        if reference.get("find"):
            return f"{reference['key']}{FIND_SUFFIX}"
        key = reference["key"] if self.is_store_of(route) else self.prefix + reference["key"]
        remote = {"key": key, "metadataPolicy": reference.get("metadataPolicy")}
        draft = Draft("", spec={"data": [{"remoteRef": remote}]})
        target = Target("", "", "").on(route)
        shorten_eso_keys(draft, target, key_has_mount=self.keys_name_mount)
        return None if draft.problems else str(remote["key"])


class StoreIndex:
    def __init__(self, stores: Iterable[UnmanagedStore]) -> None:
        self._stores = {(s.cluster_id, s.namespace, s.name): s for s in stores}

    def source(self, cluster_id: UUID, namespace: str, kind: str, name: str) -> Source:
        home = "" if kind == CLUSTER_STORE else namespace
        return Source(kind, name, self._stores.get((cluster_id, home, name)))

    def reads_like(self, source: Source, route: Route, namespace: str) -> bool:
        """Tell whether a key is known to name the same secret here as through the route."""
        if not (source.has_provider_of(route) and source.has_mount_of(route)):
            return False
        if source.is_store_of(route):
            return True
        if source.store is None or not source.store.address:
            return False
        # A cluster may reach the backend under another address than the Backend gives.
        own = self.source(source.store.cluster_id, namespace, route.store.kind, route.store.name)
        declared = route.connection.store_address if route.connection else None
        other = own.store.address if own.store else declared
        address = source.store.address
        if source.keys_name_mount and other:
            address = address | {"mount": other.get("mount")}
        if source.prefix and other and not other.get("prefix"):
            address = address | {"prefix": ""}  # It becomes a part of each key.
        # Without a role, only the operator's own identity says which AWS account it is.
        return bool(address == other and address.get("account") != "")
