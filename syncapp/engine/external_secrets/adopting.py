"""Whether an object is still the one whose adoption was approved, and what it brings along."""

from dataclasses import replace

from portal.documents.specs import syncs_only_once
from portal.mappings.records import DeliveryRecord
from syncapp.kube.observed import ObservedObject


def why_outdated(delivery: DeliveryRecord, occupant: ObservedObject | None) -> str:
    """Return "" if the object of the delivery's name may be taken over."""
    pin = delivery.pin
    if occupant is None or occupant.deleting_since:
        return "It has been deleted since it was read."
    if pin is None or occupant.uid != pin.uid:
        return "Another object has taken its name since it was read."
    if occupant.fingerprint != pin.fingerprint:
        return "Its spec, labels, annotations or owners have changed since it was read."
    return ""


def as_carried_over(delivery: DeliveryRecord, seen: ObservedObject) -> ObservedObject:
    """Let the last sync stand where ESO ignores edits, and the adoption changed no meaning."""
    pin = delivery.pin
    if pin is None or pin.former_store or not syncs_only_once(delivery.spec):
        return seen
    now = (seen.uid, seen.status.synced_generation, delivery.digest)
    is_unchanged = now == (pin.uid, pin.generation, pin.digest)
    return replace(seen, generation=pin.generation) if is_unchanged else seen
