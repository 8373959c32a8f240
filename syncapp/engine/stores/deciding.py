"""What to do about each managed store: a pure function of what is wanted and what was seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from portal.documents.rendering import INSTALLATION_LABEL, TENANT_LABEL
from portal.mappings.states import Cause, State
from syncapp.engine.decisions import REFUSALS, Decision, Verdict
from syncapp.engine.divergence import Divergence
from syncapp.engine.relapses import count_relapses, is_resting
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.engine.stores.drift import content_of, find_drift, unrepaired_drift
from syncapp.engine.stores.targets import DesiredStore, StoreRecord, StoreTarget
from syncapp.kube.secret_stores import ObservedStore
from syncapp.kube.stores import StoreName

# ESO fails an ExternalSecret whose store it has not validated yet, so a new store gets this long.
_VALIDATION_TIME = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class StoreDecision:
    target: StoreTarget
    seen: ObservedStore | None = None  # Only ever the portal's own object.
    # None if the store is as it should be. Otherwise its state, and that of its dependants.
    obstacle: Verdict | None = None
    action: Literal["write", "delete", "forget"] | None = None
    drift: Divergence | None = None
    delays_writes: Verdict | None = None  # Holds up a write, and says nothing of what was written.
    is_unseen: bool = False
    relapses: int | None = None  # The count, if it has been taken.


def decide_store(
    target: StoreTarget,
    listed: Mapping[StoreName, ObservedStore] | None,
    snapshot: ClusterSnapshot,
    *,
    draining: bool,
) -> StoreDecision:
    row = target.row
    if target.is_handed_over:
        return StoreDecision(target, action="forget", is_unseen=True)
    if listed is None or snapshot.blind_spot(row.namespace):
        is_given_up = draining and snapshot.blind_spot(row.namespace)
        if not target.deliveries and (is_given_up or (row.is_generator and not row.uid)):
            return StoreDecision(target, action="forget", is_unseen=True)
        detail = f"It waits for the {row.title}, and the cluster's {row.noun}s cannot be listed."
        if row.is_generator:
            detail += f" Apply the roles again, and check that its ESO has the kind {row.kind}."
        wait = Verdict(State.PENDING, Cause.WRITE_FAILED, detail)
        return StoreDecision(target, delays_writes=wait, is_unseen=True)

    occupant = listed.get(target.name)
    is_ours = occupant is not None and (
        occupant.uid == row.uid or occupant.labels.get(INSTALLATION_LABEL) == snapshot.installation
    )
    seen = occupant if is_ours else None
    if not target.deliveries:
        return _unused(target, seen, snapshot)
    if target.wanted is None:
        return _left_in_place(target, seen, snapshot)
    if rival := _rival(target, target.wanted, occupant, seen):
        detail = f"The {row.kind} {row.name}, {rival}, is in the way."
        return StoreDecision(target, seen, Verdict(State.BLOCKED, Cause.NAME_TAKEN, detail))
    return _wanted(target, target.wanted, seen, snapshot)


def _unused(
    target: StoreTarget, seen: ObservedStore | None, snapshot: ClusterSnapshot
) -> StoreDecision:
    if seen is None or seen.tracked_by:
        return StoreDecision(target, seen, action="forget")
    if seen.deleting_since:
        return StoreDecision(target, seen, Verdict(State.REMOVING))
    if target.is_paused:
        return StoreDecision(target, seen, Verdict(State.REMOVING, Cause.PAUSED))
    row = target.row
    has_tried = row.attempted == "delete"
    last = Verdict(State.REMOVING, Cause(row.cause), row.detail) if has_tried else None
    in_backoff = has_tried and snapshot.in_backoff(row)
    action: Literal["delete"] | None = None if in_backoff else "delete"
    verdict = last or Verdict(State.REMOVING)
    return StoreDecision(target, seen, verdict, action, unrepaired_drift(row, seen))


def _left_in_place(
    target: StoreTarget, seen: ObservedStore | None, snapshot: ClusterSnapshot
) -> StoreDecision:
    """The store stays as it is, since ExternalSecrets may still read through it."""
    row, drift = target.row, unrepaired_drift(target.row, seen)
    if drift:
        detail = f"{drift.detail} The portal does not repair it."
    elif seen and not row.is_generator:
        detail = (
            f"The {row.title} keeps the identity that it had, and the operator can read "
            "through it until its last delivery has ended."
        )
    else:
        detail = ""
    if target.dependants:
        verdict = Verdict(State.BLOCKED, Cause.NO_IDENTITY, detail)
    elif any(d.id in snapshot.ungranted and not d.removal_id for d in target.deliveries):
        verdict = Verdict(State.BLOCKED, Cause.GRANT_WITHDRAWN, detail)
    else:
        verdict = Verdict(State.REMOVING, Cause.NONE, detail)
    return StoreDecision(target, seen, verdict, drift=drift)


def _rival(
    target: StoreTarget,
    wanted: DesiredStore,
    occupant: ObservedStore | None,
    seen: ObservedStore | None,
) -> str:
    if occupant and occupant.tracked_by:
        return f"which {occupant.tracked_by} tracks"
    if occupant and not seen:
        is_stamped = INSTALLATION_LABEL in occupant.labels
        return "of another portal" if is_stamped else "which the portal does not manage"
    # Under either identity, one tenant's ExternalSecrets would read as the other tenant.
    if any(d.uid and d.tenant_id != wanted.tenant.id for d in target.deliveries):
        return "which deliveries of the namespace's former tenant still use"
    return ""


def _wanted(
    target: StoreTarget, wanted: DesiredStore, seen: ObservedStore | None, snapshot: ClusterSnapshot
) -> StoreDecision:
    row = target.row
    drift = find_drift(row, wanted, seen, snapshot.installation)
    is_theirs = seen is not None and seen.labels.get(TENANT_LABEL) == wanted.tenant.name
    if seen and is_theirs and not drift and content_of(row, seen) == wanted.digest:
        age = snapshot.cluster_time - (seen.created_at or snapshot.cluster_time)
        is_new = not seen.is_judged and age < _VALIDATION_TIME
        return StoreDecision(target, seen, delays_writes=_waiting(row) if is_new else None)

    is_needed = any(not (d.block or d.id in snapshot.ungranted) for d in target.dependants)
    found = drift.detail if drift else ""
    is_only_repair = drift is not None and row.written_digest == wanted.digest
    relapses = count_relapses(row, drift, snapshot.now, snapshot.interval)
    waits_to_repair = drift is not None and is_only_repair and row.overwrite != drift.key
    may_write = False
    if not (seen or is_needed):
        obstacle = Verdict(State.BLOCKED, Cause.STORE_MISSING, "All its deliveries are blocked.")
    elif target.is_paused:
        obstacle = Verdict(State.BLOCKED, Cause.PAUSED, found)
    elif waits_to_repair and not snapshot.repairs_drift:
        detail = f"{found} Overwrite it on the tenant's Stores page."
        obstacle = Verdict(State.BLOCKED, Cause.DRIFTED, detail)
    elif waits_to_repair and is_resting(row, relapses, snapshot.now):
        obstacle = Verdict(State.BLOCKED, Cause.DRIFT_RECURS, found)
    elif seen and seen.deleting_since:
        obstacle = Verdict(
            State.PENDING, Cause.DRIFTED, f"{found} It is restored once it has gone."
        )
    elif row.attempted == wanted.digest and row.cause in REFUSALS:
        obstacle = Verdict(State(row.state), Cause(row.cause), row.detail)
        may_write = not snapshot.in_backoff(row)
    else:
        obstacle = Verdict(State.PENDING, Cause.DRIFTED, found) if drift else _waiting(row)
        may_write = not (row.attempted == wanted.digest and snapshot.in_backoff(row))
    return StoreDecision(
        target, seen, obstacle, "write" if may_write else None, drift, relapses=relapses
    )


def _waiting(row: StoreRecord) -> Verdict:
    return Verdict(State.PENDING, Cause.NONE, f"It waits for the {row.title}.")


def held_back(decisions: list[Decision], stores: list[StoreDecision]) -> list[Decision]:
    """Keep deliveries from being written, or called healthy, while their store is not in place."""
    by_delivery = {
        delivery.id: store
        for store in sorted(stores, key=lambda store: store.obstacle is not None)
        if store.obstacle or store.delays_writes
        for delivery in store.target.dependants
    }
    return [
        _behind(decision, store) if (store := by_delivery.get(decision.delivery.id)) else decision
        for decision in decisions
    ]


def _behind(decision: Decision, store: StoreDecision) -> Decision:
    state, cause, _ = decision.verdict
    # A refusal stands only until the next write, and may have been the store's.
    if state == State.BLOCKED and cause not in REFUSALS:
        return decision
    verdict = store.obstacle or (store.delays_writes if decision.action else None)
    return replace(decision, verdict=verdict, action=None) if verdict else decision
