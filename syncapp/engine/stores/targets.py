"""A managed store as plain data: what was recorded of it, and what it should be.

A generator is kept in the same way: ExternalSecrets of its namespace name it, and wait for it.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from uuid import UUID, uuid4

from portal.documents import generators, rendering
from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.mappings.records import DeliveryRecord
from syncapp.kube.stores import StoreName


class TenantRef(NamedTuple):
    id: UUID
    name: str


@dataclass(slots=True, kw_only=True)
class StoreRecord:
    """The columns of a ManagedStore."""

    tenant: TenantRef
    backend_id: UUID | None
    namespace: str
    name: str
    kind: str = "SecretStore"
    id: UUID = field(default_factory=uuid4)
    uid: str = ""
    generation: int = 0
    written_digest: str = ""
    divergence: str = ""
    repaired_at: datetime | None = None
    relapses: int = 0
    overwrite: str = ""
    state: str = "pending"
    cause: str = ""
    detail: str = ""
    attempted: str = ""
    attempts: int = 0
    retry_at: datetime | None = None

    @property
    def tenant_id(self) -> UUID:
        return self.tenant.id

    @property
    def is_generator(self) -> bool:
        return self.kind in generators.BY_KIND

    @property
    def noun(self) -> str:
        return "generator" if self.is_generator else "store"

    @property
    def title(self) -> str:
        return f"{self.noun} {self.name}"

    @property
    def ref(self) -> Ref:
        kind = "Generator" if self.is_generator else self.kind
        return Ref(kind, f"{self.namespace}/{self.name}", self.tenant.name)


@dataclass(frozen=True, slots=True)
class DesiredStore:
    tenant: TenantRef
    identity: Json
    spec: Json
    digest: str

    def manifest(self, name: StoreName, installation: str, version: str) -> Json:
        is_generator = name.kind in generators.BY_KIND
        return {
            "apiVersion": generators.API_VERSION if is_generator else f"{ESO_GROUP}/{version}",
            "kind": name.kind,
            "metadata": {
                "name": name.name,
                "namespace": name.namespace,
                "labels": self.labels(installation),
                "annotations": {rendering.DIGEST_ANNOTATION: self.digest},
            },
            "spec": self.spec,
        }

    def labels(self, installation: str) -> dict[str, str]:
        return rendering.owner_labels(installation, self.tenant.name)


@dataclass(slots=True)
class StoreTarget:
    """One store's name in one namespace."""

    name: StoreName
    row: StoreRecord
    is_stored: bool
    is_paused: bool = False
    # All open deliveries that name it, and those of them that the namespace's tenant still wants.
    deliveries: list[DeliveryRecord] = field(default_factory=list)
    dependants: list[DeliveryRecord] = field(default_factory=list)
    wanted: DesiredStore | None = None  # None without dependants, or without an identity for them.
    is_handed_over: bool = False  # The Backend names this very store as an existing one now.
