"""Turns a decision, or the result of acting on it, into a delivery's new row and audit events.

Events come from comparing what is seen with what was recorded, never from having written. So a
worker that dies between writing and recording loses none, and its successor repeats none.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter

from portal.documents.canonical import Json
from portal.documents.specs import content_digest
from portal.mappings.records import STATE_FIELDS, DeliveryRecord
from portal.mappings.states import Cause, State
from syncapp.engine.decisions import (
    DEFAULT_INTERVAL,
    Decision,
    Verdict,
    backoff,
    state_after_refusal,
)
from syncapp.engine.divergence import Divergence, origin_of
from syncapp.engine.external_secrets.evidence import (
    has_deleted_secret,
    is_confirmed,
    ownership_after,
    was_created,
)
from syncapp.engine.external_secrets.removing import policy_in_force
from syncapp.engine.relapses import count_relapses, is_known_fight
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.kube.observed import ObservedObject

# True whatever has been committed meanwhile, unlike the state.
FACT_FIELDS = (
    *("uid", "written_revision", "written_digest", "stored_digest", "written_version"),
    *("written_at", "divergence", "confirmed_refresh", "refresh_confirmed_at"),
    *("synced_policy", "owned_secrets", "deleting_policy", "adopted_uid"),
    *("ownership", "confirmed_secret", "confirmed_content", "repaired_at", "relapses"),
)
VERDICT_FIELDS = (*STATE_FIELDS, "overwrite", "moved_at")
# A refusal of the content will be the same next time, unless the cluster changes.
REJECTED_REST = timedelta(minutes=15)

_row_of = attrgetter(*FACT_FIELDS, *VERDICT_FIELDS)


@dataclass(slots=True)
class Outcome:
    """Alters a delivery in memory, and collects what that adds to the record."""

    delivery: DeliveryRecord
    now: datetime
    events: list[tuple[str, Json]] = field(default_factory=list)
    state_moved: bool = False
    secret_stays: bool = False
    former_policy: str = ""  # The creation policy of the sync before this one.
    deleted_owned: bool = False
    is_newly_written: bool = False  # ESO has written the Secret from the wanted spec.
    deleted_secrets: list[str] = field(default_factory=list)  # Those that ESO has just deleted.
    _before: tuple[object, ...] = field(init=False)

    def __post_init__(self) -> None:
        self._before = _row_of(self.delivery)

    @property
    def is_news(self) -> bool:
        return bool(self.events) or _row_of(self.delivery) != self._before

    def saw(self, seen: ObservedObject) -> None:
        delivery = self.delivery
        if delivery.awaits_adoption and (pin := delivery.pin):
            delivery.adopted_uid = pin.uid
            if seen.uid == pin.uid:
                self.events.append(("delivery.adopt", {"pin": delivery.adoption}))
        revision, digest = seen.content
        recorded = (delivery.uid, delivery.written_revision, delivery.written_digest)
        if origin_of(delivery, seen) == "known" and (seen.uid, revision, digest) != recorded:
            if (seen.uid, digest) != (delivery.uid, delivery.written_digest):
                self.note_spec_written(seen)
            if seen.stamped_by_portal:
                detail = {"revision": revision, "digest": digest, "uid": seen.uid}
                self.events.append(("delivery.write", detail))
            delivery.written_revision, delivery.written_digest = revision, digest
        self.saw_ownership(seen)
        delivery.uid = seen.uid

    def saw_ownership(self, seen: ObservedObject) -> None:
        delivery = self.delivery
        delivery.owned_secrets = sorted({*delivery.owned_secrets, *seen.owned_secrets})
        before, delivery.ownership = delivery.confirmed_owned, ownership_after(delivery, seen)
        self.deleted_secrets += (name for name in before if name not in delivery.ownership)

    def saw_wanted_data(self) -> None:
        delivery = self.delivery
        # Only a commit changes what is wanted, and it always moves the state.
        if self.state_moved or not delivery.confirmed_secret:
            self.is_newly_written, delivery.moved_at = True, None
            delivery.confirmed_secret = delivery.secret_name
            delivery.confirmed_content = content_digest(delivery.spec)

    def doubt_data(self) -> None:
        self.delivery.confirmed_secret = self.delivery.confirmed_content = ""

    def saw_sync(self, seen: ObservedObject) -> None:
        delivery = self.delivery
        self.former_policy, delivery.synced_policy = delivery.synced_policy, seen.creation_policy
        # Under Owner, ESO has now deleted the other Secrets. Otherwise it has unmarked this one.
        others = [name for name in delivery.owned_secrets if name != seen.secret_name]
        delivery.owned_secrets = [seen.secret_name] if seen.creation_policy == "Owner" else others
        is_answered = seen.refresh == delivery.refresh and seen.status.saw_refresh
        if delivery.refresh_outstanding and is_answered:
            delivery.confirmed_refresh = seen.refresh
            delivery.refresh_confirmed_at = None if seen.immutable else self.now

    def note_spec_written(self, seen: ObservedObject) -> None:
        self.delivery.written_version = seen.resource_version
        self.delivery.written_at = seen.applied_at
        self.delivery.stored_digest = ""
        keeps_data = seen.content[1] == self.delivery.digest and is_confirmed(self.delivery)
        if not keeps_data and not seen.immutable:
            self.doubt_data()

    def diverges(self, found: Divergence | None) -> None:
        key = found.key if found else ""
        if key == self.delivery.divergence:
            return
        if found:
            detail = {"finding": found.detail, "fields": found.fields, "managers": found.managers}
            if not is_known_fight(self.delivery, found):
                self.events.append((f"delivery.{found.kind}", detail))
        elif not self.delivery.removal_id:
            self.events.append(("delivery.restore", {"revision": self.delivery.written_revision}))
        self.delivery.divergence, self.delivery.overwrite = key, ""

    def is_now(self, verdict: Verdict) -> None:
        delivery = self.delivery
        if verdict != (delivery.state, delivery.cause, delivery.detail):
            delivery.state, delivery.cause, delivery.detail = verdict
            delivery.state_since, self.state_moved = self.now, True


def of_decision(decision: Decision, snapshot: ClusterSnapshot) -> Outcome:
    """Record what was seen, before anything is done about it."""
    delivery, seen, state = decision.delivery, decision.seen, decision.verdict.state
    outcome = Outcome(delivery, snapshot.now)
    is_held = decision.divergence is not None and decision.divergence.kind == "hold"
    if seen and delivery.awaits_adoption and seen is not snapshot.own_object(delivery):
        seen = None  # Until it is written, nothing about the object is this delivery's.
    if seen and _may_have_other_data(decision, seen, snapshot):
        outcome.doubt_data()
    if seen and is_held:
        outcome.saw_ownership(seen)
    elif seen:
        outcome.saw(seen)
    if not snapshot.blind_spot(delivery.namespace):
        found = decision.divergence
        delivery.relapses = count_relapses(delivery, found, snapshot.now, snapshot.interval)
        outcome.diverges(found)
    only_waits = delivery.waits and state == State.SYNCED
    outcome.is_now(
        Verdict(*delivery.while_waiting(snapshot.freeze)) if only_waits else decision.verdict
    )
    if not decision.action and delivery.retry_at and delivery.retry_at <= snapshot.now:
        delivery.attempts, delivery.retry_at = 0, None

    if decision.holds_wanted:
        outcome.saw_wanted_data()
    elif seen and outcome.state_moved and has_deleted_secret(seen):
        outcome.deleted_secrets.append(seen.secret_name)
    if seen and state == State.SYNCED:
        outcome.saw_sync(seen)
    if seen and decision.action == "delete":
        delivery.uid, delivery.deleting_policy = seen.uid, policy_in_force(delivery, seen)
    if state == State.REMOVED and delivery.removal:
        delivery.ended_at, outcome.secret_stays = snapshot.now, decision.secret_stays
        outcome.deleted_owned = decision.deleted_owned
        if decision.deleted_owned:
            delivery.owned_secrets = [
                n for n in delivery.owned_secrets if not delivery.can_delete(n)
            ]
        detail = {"secret": delivery.removal.secret, "secret_stays": decision.secret_stays}
        action = "delivery.release" if delivery.removal.releases else "delivery.remove"
        outcome.events.append((action, detail | {"finding": delivery.detail}))
    return outcome


def _may_have_other_data(
    decision: Decision, seen: ObservedObject, snapshot: ClusterSnapshot
) -> bool:
    """Tell whether ESO may have written from a spec whose data the portal has not confirmed."""
    delivery = decision.delivery
    if decision.holds_wanted or not delivery.confirmed_secret:
        return False
    if not seen.immutable:
        return decision.divergence is not None and seen.spec is not None
    confirmed = (delivery.confirmed_secret, delivery.confirmed_content)
    is_other_spec = (seen.secret_name, seen.immutable_content) != confirmed
    return is_other_spec and was_created(delivery, seen, snapshot.events_about(seen))


def of_write(decision: Decision, written: ObservedObject, now: datetime) -> Outcome:
    delivery = decision.delivery
    outcome = Outcome(delivery, now)
    outcome.saw(written)
    if decision.divergence:
        outcome.note_spec_written(written)
        delivery.repaired_at = now
    delivery.stored_digest = written.spec_digest
    delivery.attempts, delivery.retry_at = 0, None
    outcome.diverges(None)
    # The answer carries the old status, which says nothing of this write. But asking a healthy
    # object to refresh does not make it any less so.
    if decision.verdict.state not in (State.SYNCED, State.STALE, State.APPLIED):
        outcome.is_now(Verdict(State.APPLIED))
    return outcome


def of_refusal(
    decision: Decision,
    cause: Cause,
    detail: str,
    now: datetime,
    *,
    was_tried: bool = True,
    interval: float = DEFAULT_INTERVAL,
) -> Outcome:
    delivery = decision.delivery
    outcome = Outcome(delivery, now)
    state = state_after_refusal(cause, is_removal=bool(delivery.removal_id))
    outcome.is_now(Verdict(state, cause, detail))
    delivery.attempts += was_tried
    is_final = cause == Cause.REJECTED and not delivery.removal_id
    pause = REJECTED_REST if is_final else backoff(max(delivery.attempts, 1), interval)
    delivery.retry_at = now + pause
    return outcome


def of_conflict(decision: Decision, now: datetime, interval: float = DEFAULT_INTERVAL) -> Outcome:
    """The object changed under the write. That is no failure, but must not make passes spin."""
    delivery = decision.delivery
    outcome = Outcome(delivery, now)
    delivery.attempts += 1
    delivery.retry_at = now + backoff(delivery.attempts, interval) / 2
    return outcome
