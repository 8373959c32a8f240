"""What ESO's status and Events say of an object that holds what is wanted."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from portal.documents import specs
from portal.mappings.records import DeliveryRecord
from portal.mappings.states import Cause, State
from portal.texts import some_of
from syncapp.engine.decisions import Verdict
from syncapp.engine.snapshot import OPERATOR_PATIENCE
from syncapp.kube.events import ClassifiedEvent
from syncapp.kube.observed import ObservedObject, parse_number

# A failure from before an edit is not held against the edit for this long.
_EDIT_PATIENCE = timedelta(seconds=5)
# ESO sends an Event a moment before it writes the condition.
_EVENT_LEAD = timedelta(seconds=5)
# Events are kept for an hour by default. Well within that, their absence means something.
_EVENT_LIFE = timedelta(minutes=30)

_FAILURES = {"owned": Cause.TARGET_OWNED, "immutable": Cause.TARGET_IMMUTABLE}
_STORE_FAILURES = (Cause.STORE_MISSING, Cause.STORE_NOT_READY, Cause.STORE_DENIES_NAMESPACE)
_ENTRY = re.compile(r"spec\.(data|dataFrom)\[([0-9]+)\]")
_SKIPPED = "ESO went on without"


def diagnose(
    delivery: DeliveryRecord,
    seen: ObservedObject,
    eso_events: Sequence[ClassifiedEvent] | None,
    now: datetime,
) -> Verdict:
    """`now` is by the cluster's clock. `eso_events` come newest first. None is unreadable."""
    status = seen.status
    waited = now - (seen.applied_at or now)
    if status.ready is False:
        return _failure(delivery, seen, eso_events or (), waited)
    if status.ready and status.synced_generation == seen.generation:
        return _success(delivery, seen, eso_events, now)
    if status.ready and specs.syncs_only_once(delivery.spec):
        return Verdict(State.APPLIED, Cause.EDIT_IGNORED)
    return Verdict(State.APPLIED, Cause.NO_OPERATOR if waited > OPERATOR_PATIENCE else Cause.NONE)


def _failure(
    delivery: DeliveryRecord,
    seen: ObservedObject,
    eso_events: Sequence[ClassifiedEvent],
    waited: timedelta,
) -> Verdict:
    # A failed condition names no generation, so only an Event since the last edit explains it.
    event = next((c for c in eso_events if c.is_failure and _is_current(c, delivery, seen)), None)
    if event is None and seen.generation > 1 and waited < _EDIT_PATIENCE:
        return Verdict(State.APPLIED)
    if seen.status.finding in _FAILURES:
        return Verdict(State.FAILED, _FAILURES[seen.status.finding])
    if event is None:
        return Verdict(State.FAILED, Cause.UNKNOWN)
    if event.cause == Cause.UNKNOWN:
        detail = "There is an Event that the portal cannot classify: kubectl describe shows it."
        return Verdict(State.FAILED, Cause.UNKNOWN, detail)
    return Verdict(State.FAILED, event.cause, _failing_key(delivery, event))


def _failing_key(delivery: DeliveryRecord, event: ClassifiedEvent) -> str:
    """Name the key from the portal's own spec, so that none of the Event's text is kept."""
    named = _ENTRY.fullmatch(event.entry)
    entries = delivery.spec.get(named[1]) or [] if named else []
    if not named or int(named[2]) >= len(entries) or event.cause in _STORE_FAILURES:
        return ""
    entry = entries[int(named[2])]
    if not (reference := entry.get("remoteRef") or entry.get("extract")):
        path = entry.get("find", {}).get("path")
        return f"It fails while finding the keys below {path}." if path else ""
    key = _short_key(delivery, reference.get("key", ""))
    if event.cause == Cause.KEY_MISSING:
        version = f"version {reference['version']} of the " if reference.get("version") else ""
        return f"The backend has no {version}secret {key}."
    if event.cause == Cause.PROPERTY_MISSING and reference.get("property"):
        return f"{key} has no property {reference['property']}."
    return f"It fails at the key {key}."


def _short_key(delivery: DeliveryRecord, remote_key: str) -> str:
    """Spell it as the mapping does, without a Vault mount."""
    keys = (key for key in delivery.keys or () if f"/{remote_key}".endswith(f"/{key}"))
    return max(keys, key=len, default=remote_key)


def _is_current(event: ClassifiedEvent, delivery: DeliveryRecord, seen: ObservedObject) -> bool:
    if seen.status.since and event.time < seen.status.since - _EVENT_LEAD:
        return False  # It belongs to an earlier failure, since healed.
    if seen.generation == 1 or event.object_version >= parse_number(delivery.written_version):
        return True
    # An Event that repeats keeps its first resourceVersion, and only its time moves.
    return delivery.written_at is not None and event.time >= delivery.written_at


def _success(
    delivery: DeliveryRecord,
    seen: ObservedObject,
    eso_events: Sequence[ClassifiedEvent] | None,
    now: datetime,
) -> Verdict:
    finding, age = seen.status.finding, now - (seen.status.refreshed_at or now)
    if finding == "deleted":
        return Verdict(State.FAILED, Cause.KEY_MISSING, "So ESO has deleted the Secret.")
    if finding == "retained":
        return Verdict(State.FAILED, Cause.KEY_MISSING, "ESO fetched no key, and wrote nothing.")
    if seen.deletion_policy != "Retain" and (gap := _skipped_key(delivery, seen, eso_events, age)):
        return gap
    if finding == "missing":
        return Verdict(State.FAILED, Cause.SECRET_MISSING)
    if finding != "synced" or seen.creation_policy == "None":
        return Verdict(State.APPLIED, Cause.SECRET_MISSING if finding else Cause.UNKNOWN)
    interval = specs.refresh_seconds(delivery.spec)
    if specs.is_periodic(delivery.spec) and age.total_seconds() > 2 * interval:
        return Verdict(State.STALE, Cause.REFRESH_OVERDUE)
    return Verdict(State.SYNCED)


def _skipped_key(
    delivery: DeliveryRecord,
    seen: ObservedObject,
    eso_events: Sequence[ClassifiedEvent] | None,
    age: timedelta,
) -> Verdict | None:
    """Unless its deletion policy is Retain, ESO skips a missing key and tells only an Event."""
    since = seen.status.refreshed_at
    skips = (event for event in eso_events or () if not event.is_failure and not event.is_creation)
    if skipped := {event.skipped_key for event in skips if since is None or event.time >= since}:
        references = (
            e.get("remoteRef") or e.get("extract") for e in specs.entries_of(delivery.spec)
        )
        keys = {reference.get("key", "") for reference in references if reference} & skipped
        named = some_of(_short_key(delivery, key) for key in keys) or "it"
        return Verdict(State.FAILED, Cause.KEY_MISSING, f"{_SKIPPED} {named}.")
    if delivery.detail.startswith(_SKIPPED) and (eso_events is None or age > _EVENT_LIFE):
        return Verdict(State.FAILED, Cause.KEY_MISSING, delivery.detail)
    if eso_events is None and len(specs.entries_of(delivery.spec)) > 1:
        return Verdict(State.APPLIED, Cause.UNKNOWN, "Only Events tell if ESO skipped a key.")
    return None
