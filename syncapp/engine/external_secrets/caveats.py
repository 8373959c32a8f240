"""What ESO's status does not say: where its success or its silence means something else."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from portal.documents import specs
from portal.mappings.records import DeliveryRecord, orphan_caveat
from portal.mappings.states import Cause, State
from syncapp.engine.decisions import Verdict
from syncapp.engine.external_secrets.evidence import holds_wanted
from syncapp.kube.events import ClassifiedEvent
from syncapp.kube.observed import ObservedObject

# ESO's Created Event can arrive a moment after its status.
_EVENT_LAG = timedelta(seconds=3)
_STORE_CAUSES = {"missing": Cause.STORE_MISSING, "not-ready": Cause.STORE_NOT_READY}


def with_secret(
    verdict: Verdict,
    delivery: DeliveryRecord,
    seen: ObservedObject,
    eso_events: Sequence[ClassifiedEvent] | None,
    now: datetime,
) -> Verdict:
    """Qualify a success by what the Secret holds. `now` is by the cluster's clock."""
    if verdict.cause == Cause.EDIT_IGNORED and delivery.generators:
        return verdict._replace(
            detail="It keeps its generated value until the Secret is made anew."
        )
    if verdict.state not in (State.SYNCED, State.STALE):
        return verdict
    if not holds_wanted(delivery, seen, eso_events):
        if delivery.confirmed_secret == delivery.secret_name:
            return Verdict(State.APPLIED, Cause.TARGET_IMMUTABLE, "It holds an earlier revision.")
        is_early = not delivery.cause and now - (seen.applied_at or now) < _EVENT_LAG
        return Verdict(State.APPLIED, Cause.NONE if is_early else Cause.SECRET_UNVERIFIED)
    if verdict.state == State.SYNCED and seen.creation_policy == "Orphan":
        return verdict._replace(detail=orphan_caveat(delivery.spec))
    return verdict


def with_store(verdict: Verdict, delivery: DeliveryRecord, health: str) -> Verdict:
    """ESO notices a broken store only at the next refresh, which may be an hour away."""
    cause = _STORE_CAUSES.get(health)
    if cause and verdict.state in (State.SYNCED, State.STALE):
        if not specs.syncs_only_once(delivery.spec):
            return Verdict(State.FAILED, cause, "The Secret keeps its values, and cannot refresh.")
    elif cause and verdict == (State.FAILED, Cause.UNKNOWN, ""):
        return Verdict(State.FAILED, cause)
    return verdict
