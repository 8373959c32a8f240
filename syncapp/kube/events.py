"""ESO's Events, which hold the real reason for a failure and can quote a secret value.

Each message is turned into one of the portal's causes as its page arrives, and then dropped.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from portal.documents.canonical import Json
from portal.mappings.states import Cause
from syncapp.kube.client import KubeClient, scoped_paths
from syncapp.kube.failure_texts import classify_message
from syncapp.kube.observed import parse_number, parse_time

_NORMAL_REASONS = {"MissingProviderSecret": Cause.KEY_MISSING, "Created": Cause.NONE}
_SKIPPED_KEY = re.compile(r"\(key=(.{1,600})\)$")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class ClassifiedEvent:
    """What one Event says about one ExternalSecret."""

    uid: str
    is_failure: bool  # Otherwise ESO created the Secret, or went on without a missing key.
    cause: Cause
    entry: str  # Such as spec.data[0].
    time: datetime
    object_version: int  # The object's resourceVersion when this first happened.
    order: int  # Settles which of two Events in one second came last.
    is_creation: bool = False
    repeats: bool = False
    # As the Event spells it. It is only compared with the spec's keys, and never stored.
    skipped_key: str = field(default="", repr=False)


def read_event(raw: Json) -> ClassifiedEvent | None:
    is_failure = raw.get("type") == "Warning"
    reason, message = raw.get("reason"), raw.get("message") or ""
    if not is_failure and reason not in _NORMAL_REASONS:
        return None
    cause, entry = classify_message(message) if is_failure else (_NORMAL_REASONS[str(reason)], "")
    skipped = None if is_failure else _SKIPPED_KEY.search(message[:2000])
    metadata, subject = raw.get("metadata", {}), raw.get("involvedObject", {})
    time = (
        (raw.get("series") or {}).get("lastObservedTime")
        or raw.get("lastTimestamp")
        or raw.get("eventTime")
        or metadata.get("creationTimestamp")
    )
    return ClassifiedEvent(
        uid=subject.get("uid", ""),
        is_failure=is_failure,
        cause=cause,
        entry=entry,
        time=parse_time(time) or _LONG_AGO,
        object_version=parse_number(subject.get("resourceVersion")),
        order=parse_number(metadata.get("resourceVersion")),
        is_creation=not is_failure and reason == "Created",
        repeats=bool(raw.get("series")) or parse_number(raw.get("count")) > 1,
        skipped_key=skipped[1] if skipped else "",
    )


def by_object(clues: Iterable[ClassifiedEvent | None]) -> dict[str, list[ClassifiedEvent]]:
    """Group them by the object's UID, newest first."""
    grouped: dict[str, list[ClassifiedEvent]] = {}
    for event in sorted(filter(None, clues), key=lambda c: (c.time, c.order), reverse=True):
        grouped.setdefault(event.uid, []).append(event)
    return grouped


async def read_events(
    kube: KubeClient, namespaces: list[str], uids: Collection[str]
) -> dict[str, list[ClassifiedEvent]] | None:
    """Return the Events about these objects, or None if the Events cannot be read."""

    def read_if_wanted(raw: Json) -> ClassifiedEvent | None:
        return read_event(raw) if raw.get("involvedObject", {}).get("uid") in uids else None

    paths = scoped_paths("/api/v1", "events", namespaces)
    selector = "involvedObject.kind=ExternalSecret"
    if len(uids) == 1:
        selector += f",involvedObject.uid={next(iter(uids))}"
    found = await kube.list_if_allowed(paths, read_if_wanted, fieldSelector=selector)
    return None if found is None else by_object(found)
