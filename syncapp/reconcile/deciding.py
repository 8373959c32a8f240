"""What to do about each delivery: a pure function of what is wanted and what was seen."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal
from uuid import UUID

from portal.manifests import rendering
from portal.manifests.rendering import Stamp
from portal.mappings.models import Delivery, Removal
from portal.mappings.states import Cause, State, cannot_remove_secret
from syncapp.kube.events import Clue
from syncapp.kube.seen import Seen
from syncapp.reconcile import divergence as diverging
from syncapp.reconcile.diagnosis import OPERATOR_PATIENCE, Verdict, diagnose
from syncapp.reconcile.divergence import Divergence


@dataclass(frozen=True)
class Situation:
    """One cluster at one moment: its deliveries, its objects and the switches in force."""

    installation: str
    deliveries: Sequence[Delivery]
    objects: Sequence[Seen]
    now: datetime
    cluster_time: datetime
    tenant_names: Mapping[UUID, str]
    clues: Mapping[str, Sequence[Clue]] = field(default_factory=dict)
    api_version: str = "v1"
    namespaces: Collection[str] = ()  # None listed means the whole cluster.
    ungranted: Collection[int] = ()  # Deliveries that fail the check of grants at push.
    paused_tenants: Collection[UUID] = ()
    paused: bool = False
    repairs_drift: bool = True
    doomed: Collection[str] = ()  # UIDs of held objects with a committed removal.

    @cached_property
    def by_name(self) -> dict[tuple[str, str], Seen]:
        return {(seen.namespace, seen.name): seen for seen in self.objects}

    @cached_property
    def by_secret(self) -> dict[tuple[str, str], list[Seen]]:
        grouped = defaultdict(list)
        for seen in self.objects:
            grouped[seen.namespace, seen.secret_name].append(seen)
        return grouped

    @cached_property
    def owners(self) -> dict[str, Delivery]:
        """The delivery of each object, by UID. One that is being removed has the first claim."""
        owners: dict[str, Delivery] = {}
        for delivery in sorted(self.deliveries, key=lambda d: (d.removal_id is None, d.id)):
            seen = self.by_name.get((delivery.namespace, delivery.name))
            if seen and (seen.uid == delivery.uid or self._is_stamped_for(seen, delivery)):
                owners.setdefault(seen.uid, delivery)
        return owners

    def _is_stamped_for(self, seen: Seen, delivery: Delivery) -> bool:
        return (
            seen.installation == self.installation
            and seen.marks.get(rendering.MAPPING_ANNOTATION) == str(delivery.mapping_id)
            and seen.marks.get(rendering.CLUSTER_ANNOTATION) == str(delivery.cluster_id)
        )

    @cached_property
    def strays(self) -> dict[str, Seen]:
        """Objects with this installation's id that no delivery explains, by UID."""
        ours = (seen for seen in self.objects if seen.installation == self.installation)
        return {seen.uid: seen for seen in ours if seen.uid not in self.owners}

    def is_leaving(self, seen: Seen) -> bool:
        owner = self.owners.get(seen.uid)
        return seen.uid in self.doomed or bool(owner and owner.removal_id)

    def own_object(self, delivery: Delivery) -> Seen | None:
        seen = self.by_name.get((delivery.namespace, delivery.name))
        return seen if seen and self.owners.get(seen.uid) is delivery else None

    def stamp(self, delivery: Delivery) -> Stamp:
        return delivery.stamp(self.installation, self.tenant_names[delivery.tenant_id])

    def is_paused(self, delivery: Delivery) -> bool:
        return self.paused or delivery.tenant_id in self.paused_tenants

    def blind_spot(self, namespace: str) -> Cause | None:
        """Say why an object missing from the list may still exist, if it may."""
        if self.namespaces and namespace not in self.namespaces:
            return Cause.OUT_OF_SCOPE
        return None if self.api_version else Cause.NO_OPERATOR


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
    if delivery.retry_at:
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
        if delivery.retry_at:
            cause, detail = Cause(delivery.cause), delivery.detail
        action: Literal["delete"] | None = None if _rests(delivery, situation) else "delete"
        return Decision(delivery, Verdict(State.REMOVING, cause, detail), seen, action, held)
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
