"""What to do about each delivery: a pure function of what is wanted and what was seen."""

from collections.abc import Iterable

from portal.mappings.records import DeliveryRecord
from portal.mappings.states import Cause, State
from portal.texts import some_of
from syncapp.engine import divergence as diverging
from syncapp.engine.decisions import REFUSALS, Action, Decision, Verdict
from syncapp.engine.divergence import Divergence
from syncapp.engine.external_secrets.adopting import as_carried_over, why_outdated
from syncapp.engine.external_secrets.caveats import with_secret, with_store
from syncapp.engine.external_secrets.diagnosis import diagnose
from syncapp.engine.external_secrets.evidence import holds_wanted, predates_move
from syncapp.engine.external_secrets.removing import decide_removal
from syncapp.engine.relapses import count_relapses, is_resting
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.kube.observed import ObservedObject

_BLIND_SPOTS = {
    Cause.NO_OPERATOR: "It serves no ExternalSecret API.",
    Cause.NAMESPACE_MISSING: "Or it has no role binding for the cluster's token.",
}


def decide(delivery: DeliveryRecord, snapshot: ClusterSnapshot) -> Decision:
    if delivery.removal:
        return decide_removal(delivery, delivery.removal, snapshot)
    if delivery.unreleased:
        blocked = delivery.block and Verdict(State.BLOCKED, *delivery.block)
        return Decision(delivery, blocked or Verdict(*delivery.while_waiting(snapshot.freeze)))
    if cause := snapshot.blind_spot(delivery.namespace):
        return Decision(delivery, Verdict(State.BLOCKED, cause, _BLIND_SPOTS.get(cause, "")))

    seen = snapshot.own_object(delivery)
    occupant = snapshot.by_name.get((delivery.namespace, delivery.name))
    if seen is None and delivery.awaits_adoption:
        return _decide_adoption(delivery, occupant, snapshot)
    if seen:
        found = diverging.find_divergence(delivery, seen, snapshot.stamp(delivery))
    elif occupant and occupant.uid in snapshot.strays and not snapshot.is_leaving(occupant):
        found = diverging.hold(occupant, "This installation wrote it for an unknown mapping.")
    else:
        found = diverging.deletion(delivery.uid) if delivery.uid else None

    verdict, should_write = _verdict(delivery, seen, found, snapshot)
    is_held = found is not None and found.kind == "hold"
    subject = occupant if is_held else seen
    holds = (
        seen is not None
        and verdict.state != State.BLOCKED
        and _is_current(delivery, seen, found)
        and holds_wanted(delivery, as_carried_over(delivery, seen), snapshot.events_about(seen))
        and not predates_move(delivery, seen, snapshot.cluster_skew)
    )
    action: Action | None = "write" if should_write else None
    return Decision(delivery, verdict, subject, action, found, holds_wanted=holds)


def _is_current(delivery: DeliveryRecord, seen: ObservedObject, found: Divergence | None) -> bool:
    return not found and seen.content == (delivery.revision, delivery.digest)


def _decide_adoption(
    delivery: DeliveryRecord, occupant: ObservedObject | None, snapshot: ClusterSnapshot
) -> Decision:
    """Take over the object that was approved, and neither create nor touch any other."""
    if detail := why_outdated(delivery, occupant):
        return Decision(delivery, Verdict(State.BLOCKED, Cause.ADOPTION_OUTDATED, detail))
    verdict, should_write = _verdict(delivery, None, None, snapshot)
    return Decision(delivery, verdict, occupant, "adopt" if should_write else None)


def _verdict(
    delivery: DeliveryRecord,
    seen: ObservedObject | None,
    found: Divergence | None,
    snapshot: ClusterSnapshot,
) -> tuple[Verdict, bool]:
    """Return the state of a wanted delivery, and whether to write it now."""
    if delivery.id in snapshot.ungranted and not delivery.missing_labels:
        return Verdict(State.BLOCKED, Cause.GRANT_WITHDRAWN), False
    if delivery.block:
        return Verdict(State.BLOCKED, *delivery.block), False

    if seen and _is_current(delivery, seen, found):
        return _verdict_on_current(delivery, seen, snapshot)
    if obstacle := _obstacle(delivery, seen, found, snapshot):
        return obstacle, False
    if delivery.cause in REFUSALS:
        last_refusal = Verdict(State(delivery.state), Cause(delivery.cause), delivery.detail)
        return last_refusal, not snapshot.in_backoff(delivery)
    if found and found.kind == "drift":
        return Verdict(State.PENDING, Cause.DRIFTED, found.detail), True
    return Verdict(State.PENDING), True


def _verdict_on_current(
    delivery: DeliveryRecord, seen: ObservedObject, snapshot: ClusterSnapshot
) -> tuple[Verdict, bool]:
    # ESO keeps a second writer off an owned Secret. On any other, the last one wins unnoticed.
    if seen.creation_policy != "Owner":
        for other in snapshot.by_secret[seen.namespace, seen.secret_name]:
            if other is not seen:
                return _name_taken(other, snapshot), False
    evidence = (
        as_carried_over(delivery, seen),
        snapshot.events_about(seen),
        snapshot.cluster_time,
    )
    verdict = with_secret(diagnose(delivery, *evidence), delivery, *evidence)
    if verdict.state == State.SYNCED and predates_move(delivery, seen, snapshot.cluster_skew):
        verdict = verdict._replace(detail="ESO last read it from the backend's former address.")
    verdict = with_store(verdict, delivery, snapshot.store_health(delivery))
    if verdict.cause == Cause.NO_OPERATOR and snapshot.is_in_backlog(seen):
        verdict = Verdict(State.APPLIED, Cause.OPERATOR_BUSY)
    asks_refresh = delivery.refresh_outstanding and seen.refresh != delivery.refresh
    must_wait = snapshot.is_paused(delivery) or seen.tracked_by or snapshot.in_backoff(delivery)
    return verdict, asks_refresh and not must_wait


def _obstacle(
    delivery: DeliveryRecord,
    seen: ObservedObject | None,
    found: Divergence | None,
    snapshot: ClusterSnapshot,
) -> Verdict | None:
    """Return what keeps a needed write from being made, if anything does."""
    is_released = found is not None and found.key == delivery.overwrite
    if found and found.kind == "hold" and not is_released:
        return Verdict(State.BLOCKED, Cause.HELD, found.detail)
    for rival in _rivals(delivery, seen, snapshot):
        if snapshot.is_leaving(rival):
            return Verdict(State.PENDING, Cause.NONE, f"It waits for {rival.name} to be removed.")
        if not (is_released and rival.uid in snapshot.strays and rival.name == delivery.name):
            return _name_taken(rival, snapshot)
    if seen and seen.tracked_by:
        return Verdict(
            State.BLOCKED, Cause.NAME_TAKEN, f"{seen.tracked_by} tracks this object now."
        )
    occupant = snapshot.by_name.get((delivery.namespace, delivery.name))
    if at_risk := delivery.secrets_at_risk(*(occupant.owned_secrets if occupant else ())):
        return Verdict(State.BLOCKED, Cause.SECRET_AT_RISK, f"It would delete {some_of(at_risk)}.")
    if snapshot.unencrypted:
        return Verdict(State.BLOCKED, Cause.UNENCRYPTED)
    if snapshot.is_paused(delivery):
        return Verdict(State.BLOCKED, Cause.PAUSED, found.detail if found else "")
    written = (delivery.written_revision, delivery.written_digest)
    is_only_repair = written == (delivery.revision, delivery.digest)
    if not is_only_repair and (freeze := snapshot.freeze_over(delivery)):
        return Verdict(State.PENDING, Cause.FROZEN, freeze.detail)
    if found and is_only_repair and not snapshot.repairs_drift and not is_released:
        return Verdict(State.BLOCKED, Cause.DRIFTED, found.detail)
    if found and is_only_repair and not is_released:
        relapses = count_relapses(delivery, found, snapshot.now, snapshot.interval)
        if is_resting(delivery, relapses, snapshot.now):
            return Verdict(State.BLOCKED, Cause.DRIFT_RECURS, found.detail)
    if seen and seen.deleting_since:
        return Verdict(State.PENDING, Cause.DRIFTED, "It is being deleted, and is restored after.")
    return None


def _rivals(
    delivery: DeliveryRecord, seen: ObservedObject | None, snapshot: ClusterSnapshot
) -> Iterable[ObservedObject]:
    """Yield other objects that have the name, or the Secret, that a write would take."""
    occupant = snapshot.by_name.get((delivery.namespace, delivery.name))
    if occupant and occupant is not seen and not delivery.awaits_adoption:
        yield occupant
    if seen is None or seen.secret_name != delivery.secret_name:
        for other in snapshot.by_secret.get((delivery.namespace, delivery.secret_name), ()):
            # Another delivery that still has the Secret is about to be renamed by the same commit.
            is_moving = other.uid in snapshot.owners and not snapshot.is_leaving(other)
            if other is not occupant and not (is_moving and seen):
                yield other


def _name_taken(rival: ObservedObject, snapshot: ClusterSnapshot) -> Verdict:
    if rival.tracked_by:
        whose = f"which {rival.tracked_by} tracks"
    elif rival.installation == snapshot.installation:
        whose = "which this portal wrote for another mapping"
    else:
        whose = "of another portal" if rival.installation else "which the portal does not manage"
    detail = f"The ExternalSecret {rival.name}, {whose}, is in the way."
    return Verdict(State.BLOCKED, Cause.NAME_TAKEN, detail)
