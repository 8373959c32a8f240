"""A delivery as plain data, for the engine, and the rules that hold for it and its row alike."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from portal.documents.canonical import Json
from portal.documents.rendering import Stamp
from portal.documents.specs import creation_policy, syncs_only_once
from portal.mappings.pins import Pin
from portal.mappings.states import WAITING, Cause, State, cannot_remove_secret, delete_command
from portal.policy.freezes import Window

STATE_FIELDS = ("state", "cause", "detail", "state_since", "attempts", "retry_at", "ended_at")
_NOBODY, _LONG_AGO = UUID(int=0), datetime.min.replace(tzinfo=UTC)
_FROZEN = (Cause.TARGET_IMMUTABLE, Cause.SECRET_UNVERIFIED)


class Ownership(StrEnum):
    """Whether a Secret is deleted with its ExternalSecret. ESO sets that only when it syncs."""

    OWNED = "owned"
    OWNED_IF_WRITTEN = "owned-if-written"
    UNOWNED = "unowned"  # Or not known to be.


class Source(NamedTuple):
    """What a delivery reads from one backend."""

    backend_id: str
    key_space: str
    keys: list[str]
    store: str = ""  # Its name, where there are several.


class DeliveryRules:
    """The model says what each column means."""

    mapping_id: UUID
    cluster_id: UUID
    namespace: str
    revision: int
    secret_name: str
    spec: Any
    digest: str
    granted: bool
    selected: bool
    contested: bool
    missing_labels: Any
    doomed_secrets: Any
    refresh: str
    adoption: Any
    waits: bool
    unreleased: bool
    confirmed_refresh: str
    owned_secrets: Any
    ownership: Any
    adopted_uid: str
    state: str
    cause: str

    @property
    def block(self) -> tuple[Cause, str] | None:
        """Return the cause and detail for which committed documents forbid writing this."""
        if self.missing_labels:
            return (
                Cause.LABEL_MISSING,
                f"The cluster has no label {', '.join(self.missing_labels)}.",
            )
        if not self.granted:
            return Cause.GRANT_WITHDRAWN, ""
        if not self.selected:
            return Cause.HELD, "The cluster or the namespace no longer matches a destination."
        if self.contested and not self.unreleased:  # The same wave may free the name.
            return Cause.NAME_TAKEN, "Another mapping wants the same name in this namespace."
        return None

    def while_waiting(self, freeze: Window | None) -> tuple[State, Cause, str]:
        keeps = self.waits and not self.unreleased
        details = (
            freeze.detail if freeze else "",
            f"The Secret stays synced at revision {self.revision}." if keeps else "",
        )
        cause = Cause.FROZEN if freeze else Cause.AWAITING_WAVE
        return State.PENDING, cause, " ".join(filter(None, details))

    @property
    def is_synced(self) -> bool:
        """At its own revision, which may not be its mapping's newest."""
        only_waits = self.waits and not self.unreleased and self.cause in WAITING
        return only_waits or self.state == State.SYNCED

    def secrets_at_risk(self, *also_owned: str) -> list[str]:
        """Return the Secrets that a write would make ESO delete, without anyone's say.

        Under Owner, ESO deletes every other Secret that it once wrote for an ExternalSecret of
        this name: a former target, or a copy that an earlier delivery kept.
        """
        if creation_policy(self.spec) != "Owner":
            return []
        return sorted({*self.owned_secrets, *also_owned} - {self.secret_name, *self.doomed_secrets})

    @property
    def pin(self) -> Pin | None:
        return Pin(**self.adoption) if self.adoption else None

    @property
    def awaits_adoption(self) -> bool:
        return bool(self.adoption) and self.adoption["uid"] != self.adopted_uid

    @property
    def is_frozen(self) -> bool:
        """Its Secret exists, and ESO no longer writes to it."""
        has_secret = self.is_synced or self.state == State.STALE or self.cause in _FROZEN
        return has_secret and bool(self.spec["target"].get("immutable"))

    @property
    def confirmed_owned(self) -> list[str]:
        """The Secrets that are known to go with its object."""
        return sorted(name for name, value in self.ownership.items() if value == Ownership.OWNED)

    @property
    def unowned_secrets(self) -> list[str]:
        """Those that may outlive its object, whatever a removal chooses."""
        return sorted(name for name, value in self.ownership.items() if value == Ownership.UNOWNED)

    def can_delete(self, secret_name: str) -> bool:
        """Tell whether removing it would take what it has put in this Secret."""
        if self.ownership:
            return secret_name not in self.unowned_secrets
        return creation_policy(self.spec) == "Owner"

    @property
    def refresh_outstanding(self) -> bool:
        return self.refresh != self.confirmed_refresh

    def stamp(self, installation: str, tenant: str) -> Stamp:
        return Stamp(
            installation=installation,
            tenant=tenant,
            mapping_id=str(self.mapping_id),
            cluster_id=str(self.cluster_id),
            revision=self.revision,
            digest=self.digest,
            refresh=self.refresh,
        )


@dataclass(frozen=True, slots=True)
class RemovalRecord:
    change_id: UUID
    created_at: datetime
    secret: str
    keeps_secret: bool
    releases: bool = False
    with_namespace: bool = False


@dataclass(eq=False, kw_only=True)
class DeliveryRecord(DeliveryRules):
    namespace: str
    name: str
    secret_name: str
    spec: Json
    id: int = 0
    tenant_id: UUID = _NOBODY
    mapping_id: UUID = _NOBODY
    cluster_id: UUID = _NOBODY
    backend_id: UUID | None = _NOBODY
    change_id: UUID = _NOBODY

    version: int = 0
    revision: int = 0
    keys: list[str] = field(default_factory=list)
    sources: list[Json] | None = None
    generators: list[Json] | None = None
    digest: str = ""
    granted: bool = True
    selected: bool = True
    contested: bool = False
    missing_labels: list[str] | None = None
    removal_id: int | None = None
    removal: RemovalRecord | None = None
    doomed_secrets: list[str] = field(default_factory=list)
    refresh: str = ""
    refresh_requested_at: datetime | None = None
    overwrite: str = ""
    adoption: Json | None = None
    waits: bool = False
    unreleased: bool = False
    passes_freeze: bool = False
    moved_at: datetime | None = None

    uid: str = ""
    written_revision: int = 0
    written_digest: str = ""
    stored_digest: str = ""
    written_version: str = ""
    written_at: datetime | None = None
    divergence: str = ""
    repaired_at: datetime | None = None
    relapses: int = 0
    confirmed_refresh: str = ""
    refresh_confirmed_at: datetime | None = None
    synced_policy: str = ""
    owned_secrets: list[str] = field(default_factory=list)
    ownership: dict[str, str] = field(default_factory=dict)
    confirmed_secret: str = ""
    confirmed_content: str = ""
    deleting_policy: str = ""
    adopted_uid: str = ""

    state: str = State.PENDING
    cause: str = ""
    detail: str = ""
    state_since: datetime = _LONG_AGO
    attempts: int = 0
    retry_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def keys_by_backend(self) -> dict[UUID, list[str]]:
        if self.sources:
            return {UUID(source["backend_id"]): source["keys"] for source in self.sources}
        return {self.backend_id: self.keys} if self.backend_id else {}

    def backend_behind(self, store: str) -> UUID | None:
        named = (UUID(s["backend_id"]) for s in self.sources or () if s["store"] == store)
        return next(named, self.backend_id)


def orphan_caveat(spec: Json) -> str:
    noticed = "never noticed" if syncs_only_once(spec) else "noticed only at a refresh"
    return f"Under the creation policy Orphan, a deleted or edited Secret is {noticed}."


def why_secret_stays(delivery: DeliveryRules, name: str) -> str:
    if (policy := creation_policy(delivery.spec)) != "Owner":
        return cannot_remove_secret(policy, delivery.namespace, name)
    return (
        f"ESO has not taken ownership of the Secret {name}, so it stays, and the portal cannot "
        f"delete it. Run: {delete_command(delivery.namespace, name)}"
    )
