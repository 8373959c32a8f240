"""What to do about each delivery: a pure function of what is wanted and what was seen."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from portal.mappings.models import Delivery, Removal
from portal.mappings.states import Cause, State, cannot_remove_secret
from syncapp.kube.seen import Seen
from syncapp.reconcile import divergence as diverging
from syncapp.reconcile.diagnosis import OPERATOR_PATIENCE, Verdict, diagnose
from syncapp.reconcile.divergence import Divergence
from syncapp.reconcile.situation import Situation

# Causes that only a write can find out, and that stand until the next one.
_REFUSALS = (Cause.NAMESPACE_MISSING, Cause.REJECTED, Cause.WRITE_FAILED)


@dataclass(frozen=True, slots=True)
class Decision:
    delivery: Delivery
    verdict: Verdict
    seen: Seen | None = None  # The object to act on: the delivery's own, or one released for it.
    action: Literal["write", "delete"] | None = None
    divergence: Divergence | None = None
    secret_stays: bool = False  # For a delivery that has ended.


def decide(delivery: Delivery, situation: Situation) -> Decision:
    if delivery.removal:
        return _decide_removal(delivery, delivery.removal, situation)
    if cause := situation.blind_spot(delivery.namespace):
        detail = "It serves no ExternalSecret API." if cause == Cause.NO_OPERATOR else ""
        return Decision(delivery, Verdict(State.BLOCKED, cause, detail))

    seen = situation.own_object(delivery)
    occupant = situation.by_name.get((delivery.namespace, delivery.name))
    if seen:
        stamp = situation.stamp(delivery)
        found = diverging.find_hold(delivery, seen) or diverging.find_drift(delivery, seen, stamp)
    elif occupant and occupant.uid in situation.strays and not situation.is_leaving(occupant):
        found = diverging.hold(occupant, "This installation wrote it for an unknown mapping.")
    else:
        found = diverging.deletion(delivery.uid) if delivery.uid else None

    verdict, should_write = _verdict(delivery, seen, found, situation)
    if should_write:
        return Decision(delivery, verdict, seen or occupant, "write", found)
    return Decision(delivery, verdict, seen, None, found)


def _verdict(
    delivery: Delivery, seen: Seen | None, found: Divergence | None, situation: Situation
) -> tuple[Verdict, bool]:
    """Return the state of a wanted delivery, and whether to write it now."""
    if block := delivery.block or (
        delivery.id in situation.ungranted and (Cause.GRANT_WITHDRAWN, "")
    ):
        return Verdict(State.BLOCKED, *block), False

    if seen and not found and seen.content == (delivery.revision, delivery.digest):
        clues = situation.clues.get(seen.uid, ())
        asks_refresh = delivery.refresh_outstanding and seen.refresh != delivery.refresh
        may_write = not (
            situation.is_paused(delivery) or seen.tracked_by or _rests(delivery, situation)
        )
        return diagnose(delivery, seen, clues, situation.cluster_time), asks_refresh and may_write

    if obstacle := _obstacle(delivery, seen, found, situation):
        return obstacle, False
    if delivery.cause in _REFUSALS:
        last_refusal = Verdict(State(delivery.state), Cause(delivery.cause), delivery.detail)
        return last_refusal, not _rests(delivery, situation)
    if found and found.kind == "drift":
        return Verdict(State.PENDING, Cause.DRIFTED, found.detail), True
    return Verdict(State.PENDING), True


def _rests(delivery: Delivery, situation: Situation) -> bool:
    return delivery.retry_at is not None and delivery.retry_at > situation.now


def _obstacle(
    delivery: Delivery, seen: Seen | None, found: Divergence | None, situation: Situation
) -> Verdict | None:
    """Return what keeps a needed write from being made, if anything does."""
    is_released = found is not None and found.key == delivery.overwrite
    if found and found.kind == "hold" and not is_released:
        return Verdict(State.BLOCKED, Cause.HELD, found.detail)
    for rival in _rivals(delivery, seen, situation):
        if situation.is_leaving(rival):
            return Verdict(State.PENDING, Cause.NONE, f"It waits for {rival.name} to be removed.")
        if not (is_released and rival.uid in situation.strays and rival.name == delivery.name):
            return Verdict(State.BLOCKED, Cause.NAME_TAKEN, _describe_rival(rival, situation))
    if seen and seen.tracked_by:
        return Verdict(
            State.BLOCKED, Cause.NAME_TAKEN, f"{seen.tracked_by} tracks this object now."
        )
    if situation.is_paused(delivery):
        return Verdict(State.BLOCKED, Cause.PAUSED, found.detail if found else "")
    is_only_repair = (delivery.revision, delivery.digest) == (
        delivery.written_revision,
        delivery.written_digest,
    )
    if found and is_only_repair and not situation.repairs_drift and not is_released:
        return Verdict(State.BLOCKED, Cause.DRIFTED, found.detail)
    if seen and seen.deleting_since:
        return Verdict(State.PENDING, Cause.DRIFTED, "It is being deleted, and is restored after.")
    return None


def _rivals(delivery: Delivery, seen: Seen | None, situation: Situation) -> Iterable[Seen]:
    """Yield other objects that have the name, or the Secret, that a write would take."""
    occupant = situation.by_name.get((delivery.namespace, delivery.name))
    if occupant and occupant is not seen:
        yield occupant
    if seen is None or seen.secret_name != delivery.secret_name:
        for other in situation.by_secret.get((delivery.namespace, delivery.secret_name), ()):
            # Another delivery that still has the Secret is about to be renamed by the same commit.
            is_moving = other.uid in situation.owners and not situation.is_leaving(other)
            if other is not occupant and not (is_moving and seen):
                yield other


def _describe_rival(rival: Seen, situation: Situation) -> str:
    if rival.tracked_by:
        whose = f"which {rival.tracked_by} tracks"
    elif rival.installation == situation.installation:
        whose = "which this portal wrote for another mapping"
    else:
        whose = "of another portal" if rival.installation else "which the portal does not manage"
    return f"The ExternalSecret {rival.name}, {whose}, is in the way."


def _decide_removal(delivery: Delivery, removal: Removal, situation: Situation) -> Decision:
    seen = situation.own_object(delivery)
    if seen is None:
        cause = situation.blind_spot(delivery.namespace)
        if cause and delivery.uid:
            return Decision(delivery, Verdict(State.REMOVING, cause))
        secret_stays, detail = _fate_of_secret(delivery, removal)
        verdict = Verdict(State.REMOVED, Cause.NONE, detail)
        return Decision(delivery, verdict, secret_stays=secret_stays)

    held = diverging.find_hold(delivery, seen)
    cause, detail = Cause.NONE, ""
    if seen.deleting_since:
        if (
            seen.awaits_operator
            and situation.cluster_time - seen.deleting_since > OPERATOR_PATIENCE
        ):
            cause, detail = Cause.NO_OPERATOR, "ESO's finalizer is still on the object."
    elif held and held.key != delivery.overwrite:
        cause, detail = Cause.HELD, held.detail
    elif seen.tracked_by:
        cause, detail = Cause.NAME_TAKEN, f"{seen.tracked_by} tracks this object now."
    elif situation.is_paused(delivery):
        cause = Cause.PAUSED
    else:
        if delivery.cause in _REFUSALS:
            cause, detail = Cause(delivery.cause), delivery.detail
        if not (cause and _rests(delivery, situation)):
            return Decision(delivery, Verdict(State.REMOVING, cause, detail), seen, "delete", held)
    return Decision(delivery, Verdict(State.REMOVING, cause, detail), seen, None, held)


def _fate_of_secret(delivery: Delivery, removal: Removal) -> tuple[bool, str]:
    """Say whether the Secret may outlive a delivery whose object is gone, and why."""
    if not delivery.uid:
        return False, "Nothing had been written."
    if not delivery.deleting_policy:
        return True, "Somebody else deleted the object, so the Secret may remain."
    if removal.keeps_secret:
        return True, "The Secret was kept, and is no longer refreshed."
    if delivery.deleting_policy != "Owner":
        policy = delivery.deleting_policy
        return True, cannot_remove_secret(policy, delivery.namespace, delivery.secret_name)
    return False, "The Secret was deleted. Running pods hold its values until they restart."
