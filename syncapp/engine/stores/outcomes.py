"""Turns a decision about a store, or the result of acting on it, into its row and audit events.

As with deliveries, events come from comparing what is seen with what was recorded.
"""

from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

from portal.audit.entries import Entry
from portal.documents.canonical import Json
from portal.documents.rendering import TENANT_LABEL
from portal.mappings.states import Cause
from syncapp.engine.decisions import DEFAULT_INTERVAL, backoff, state_after_refusal
from syncapp.engine.divergence import Divergence
from syncapp.engine.relapses import is_known_fight
from syncapp.engine.stores.deciding import StoreDecision
from syncapp.engine.stores.drift import content_of
from syncapp.engine.stores.targets import StoreTarget
from syncapp.kube.secret_stores import ObservedStore
from syncapp.kube.writes import WriteRefused

# All but `overwrite`, which an admin may set during a pass.
FIELDS = (
    *("tenant", "uid", "generation", "written_digest", "divergence", "repaired_at", "relapses"),
    *("state", "cause", "detail", "attempted", "attempts", "retry_at"),
)

_row_of = attrgetter(*FIELDS)


@dataclass(slots=True)
class StoreOutcome:
    """Alters a store's row in memory, and collects what that adds to the record."""

    target: StoreTarget
    events: list[Entry] = field(default_factory=list)
    is_forgotten: bool = False
    was_rewritten: bool = False
    was_restored: bool = False
    _before: tuple[object, ...] = field(init=False)

    def __post_init__(self) -> None:
        self._before = _row_of(self.target.row)

    @property
    def is_news(self) -> bool:
        row_differs = _row_of(self.target.row) != self._before
        return bool(self.events) or row_differs or self.is_forgotten or not self.target.is_stored

    def tell(self, verb: str, **detail: object) -> None:
        row = self.target.row
        place: Json = {"namespace": row.namespace, "name": row.name, "uid": row.uid}
        self.events.append(Entry(f"{row.noun}.{verb}", row.ref, detail=place | detail))

    def saw(self, seen: ObservedStore, content: str) -> None:
        """`content` is the digest of what the portal wrote there, or "" if that was edited."""
        row, wanted = self.target.row, self.target.wanted
        recorded, row.uid = (row.uid, row.written_digest, row.tenant_id), seen.uid
        if not content:
            return
        row.generation, row.written_digest = seen.generation, content
        detail: Json = {"digest": content}
        if wanted and content == wanted.digest:
            detail |= {"spec": wanted.spec} if row.is_generator else {"identity": wanted.identity}
            if seen.labels.get(TENANT_LABEL) == wanted.tenant.name:
                row.tenant = wanted.tenant
        if (row.uid, content, row.tenant_id) != recorded:
            self.tell("write", **detail)
            self.was_rewritten = True

    def diverges(self, drift: Divergence | None) -> None:
        row, key = self.target.row, drift.key if drift else ""
        if key == row.divergence:
            return
        if not drift:
            self.tell("restore", digest=row.written_digest)
            self.was_restored = True
        elif not is_known_fight(row, drift):
            self.tell("drift", finding=drift.detail, fields=drift.fields, managers=drift.managers)
        row.divergence = key

    def is_now(self, state: str, cause: Cause = Cause.NONE, detail: str = "") -> None:
        row = self.target.row
        row.state, row.cause, row.detail = state, cause, detail

    def rests(self, attempted: str, now: datetime, interval: float = DEFAULT_INTERVAL) -> None:
        row = self.target.row
        row.attempts = row.attempts + 1 if row.attempted == attempted else 1
        row.attempted, row.retry_at = attempted, now + backoff(row.attempts, interval)

    def succeeded(self) -> None:
        row = self.target.row
        row.attempted, row.attempts, row.retry_at = "", 0, None

    def forgets(self, *, stays: bool) -> None:
        self.is_forgotten = True
        if self.target.row.uid:
            self.tell("release" if stays else "remove")


def of_decision(decision: StoreDecision) -> StoreOutcome:
    """Record what was seen, before anything is done about it."""
    outcome, seen = StoreOutcome(decision.target), decision.seen
    if seen:
        outcome.saw(seen, content_of(decision.target.row, seen))
    if decision.action == "forget":
        outcome.forgets(stays=seen is not None or decision.is_unseen)
    elif decision.is_unseen:
        detail = f"The portal cannot list {decision.target.row.noun}s there."
        outcome.is_now("unknown", Cause.NOT_OBSERVED, detail)
    elif decision.obstacle:
        if decision.relapses is not None:
            decision.target.row.relapses = decision.relapses
        if decision.drift:
            outcome.diverges(decision.drift)
        outcome.is_now(*decision.obstacle)
    elif seen:
        outcome.diverges(None)
        outcome.is_now(seen.report["health"])
        outcome.succeeded()
    return outcome


def of_write(target: StoreTarget, written: ObservedStore, digest: str) -> StoreOutcome:
    outcome = StoreOutcome(target)
    outcome.saw(written, digest)
    outcome.diverges(None)
    outcome.is_now("unproven")  # The answer carries the status from before this write.
    outcome.succeeded()
    return outcome


def of_refusal(
    target: StoreTarget,
    attempted: str,
    refusal: WriteRefused,
    now: datetime,
    interval: float = DEFAULT_INTERVAL,
) -> StoreOutcome:
    outcome, is_removal = StoreOutcome(target), attempted == "delete"
    state = state_after_refusal(refusal.cause, is_removal=is_removal)
    verb = "deleted" if is_removal else "written"
    detail = f"The {target.row.title} cannot be {verb}. {refusal.detail}".strip()
    outcome.is_now(state, refusal.cause, detail)
    outcome.rests(attempted, now, interval)
    return outcome
