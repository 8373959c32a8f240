"""Signs of what ESO has done to a Secret, which the portal may not read."""

from collections.abc import Sequence
from datetime import timedelta

from portal.documents.specs import content_digest
from portal.mappings.records import DeliveryRecord, Ownership
from syncapp.kube.events import ClassifiedEvent
from syncapp.kube.observed import ObservedObject, parse_number

# A cluster gives its time in whole seconds, and a moment before it is compared.
_SKEW_ERROR = timedelta(seconds=2)


def has_synced(seen: ObservedObject) -> bool:
    """Tell whether ESO's last attempt succeeded, with this spec and with a Secret in place."""
    status = seen.status
    is_current = bool(status.ready) and status.synced_generation == seen.generation
    return is_current and status.finding == "synced" and seen.creation_policy != "None"


def has_deleted_secret(seen: ObservedObject) -> bool:
    """Under the deletion policy Delete, ESO does so when it finds none of the keys."""
    status = seen.status
    is_current = bool(status.ready) and status.synced_generation == seen.generation
    return is_current and status.finding == "deleted"


def ownership_after(delivery: DeliveryRecord, seen: ObservedObject) -> dict[str, str]:
    """A pass records this before it writes, so no spec that ESO may have acted on is missed."""
    ownership, name = dict(delivery.ownership), seen.secret_name
    if delivery.uid != seen.uid:
        # Whoever deleted the former object may have orphaned its Secrets.
        ownership = dict.fromkeys(ownership, Ownership.UNOWNED)
    if seen.creation_policy != "Owner":
        return ownership | {name: Ownership.UNOWNED}
    if not has_synced(seen):
        return {name: Ownership.OWNED_IF_WRITTEN} | ownership
    # ESO has now deleted every other Secret that it owned for this object.
    staying = {other: value for other, value in ownership.items() if value == Ownership.UNOWNED}
    return staying | {name: Ownership.OWNED}


def holds_wanted(
    delivery: DeliveryRecord, seen: ObservedObject, eso_events: Sequence[ClassifiedEvent] | None
) -> bool:
    """For an object with the wanted spec: tell whether its Secret has that spec's data.

    Under `immutable`, ESO writes data only when it creates the Secret, and reports success anyway.
    """
    if not has_synced(seen):
        return False
    if not seen.immutable or is_confirmed(delivery) or _was_generated_before(delivery, seen):
        return True
    return was_created(delivery, seen, eso_events)


def _was_generated_before(delivery: DeliveryRecord, seen: ObservedObject) -> bool:
    """The object made its value before its adoption, and ESO has not synced it since."""
    pin, now = delivery.pin, (seen.uid, seen.status.synced_generation, delivery.digest)
    return bool(delivery.generators and pin and now == (pin.uid, pin.generation, pin.digest))


def predates_move(delivery: DeliveryRecord, seen: ObservedObject, cluster_skew: timedelta) -> bool:
    """Tell whether the Secret's data may still be from the backend's former address."""
    if delivery.moved_at is None:
        return False
    read_at = seen.status.refreshed_at
    lead = max(cluster_skew + _SKEW_ERROR, timedelta())
    return seen.immutable or read_at is None or read_at - lead <= delivery.moved_at


def is_confirmed(delivery: DeliveryRecord) -> bool:
    is_same_secret = delivery.confirmed_secret == delivery.secret_name
    return is_same_secret and delivery.confirmed_content == content_digest(delivery.spec)


def was_created(
    delivery: DeliveryRecord, seen: ObservedObject, eso_events: Sequence[ClassifiedEvent] | None
) -> bool:
    """Tell whether ESO has created the Secret since the spec was last written."""
    creations = [event for event in eso_events or () if event.is_creation]
    if not creations or seen.generation == 1:
        return bool(creations)
    is_recorded = (seen.uid, seen.content[1]) == (delivery.uid, delivery.written_digest)
    return is_recorded and any(_follows_write(event, delivery) for event in creations)


def _follows_write(event: ClassifiedEvent, delivery: DeliveryRecord) -> bool:
    version = parse_number(delivery.written_version)
    if event.object_version >= version:
        return True
    # An Event that repeats keeps its first resourceVersion. Its time has whole seconds only.
    written_at = delivery.written_at
    return bool(event.repeats and written_at and (event.time, event.order) > (written_at, version))
