"""ESO's Events, which hold the real reason for a failure and can quote a secret value.

Each message is turned into one of the portal's causes as its page arrives, and then dropped.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from portal.manifests.canonical import Json
from portal.mappings.states import Cause
from syncapp.kube.client import KubeClient, scoped_paths
from syncapp.kube.seen import parse_number, parse_time

_ENTRY = re.compile(r"error processing (spec\.data(?:From)?\[[0-9]{1,4}\]).*?, err: ", re.DOTALL)
# Matched against the error as it is. Templates come first, because their text can be anything.
_BY_SHAPE = {
    Cause.TEMPLATE_ERROR: r"could not (?:apply|execute) template",
    Cause.TARGET_OWNED: r"is (?:already )?owned by another|failed to take ownership",
    Cause.TARGET_IMMUTABLE: r"(?:secret|target|field) is immutable",
    Cause.STORE_MISSING: r'could not get (?:Cluster)?SecretStore "[^"]*",.* not found',
    Cause.STORE_NOT_READY: r'SecretStore "[^"]*" is not ready',
    Cause.STORE_DENIES_NAMESPACE: r"denied by spec\.condition",
    Cause.PROPERTY_MISSING: r"cannot find secret data for key|key \S+ does not exist in secret",
    Cause.KEY_MISSING: r"[Ss]ecret does not exist",
}
# Matched once names and addresses are gone, so that a key called `throttled` explains nothing.
_QUOTED = re.compile(r'"[^"]*"')
_BY_WORDS = {
    Cause.THROTTLED: r"Code: 429|Throttling|Rate exceeded|Too ?Many ?Requests|ResourceExhausted",
    Cause.ACCESS_DENIED: r"Code: 40[13]|permission ?denied|AccessDenied|not authorized|Forbidden"
    r"|UnrecognizedClient|ExpiredToken",
    Cause.KEY_MISSING: r"ResourceNotFoundException|ParameterNotFound|SecretNotFound",
    Cause.BACKEND_UNREACHABLE: r"dial tcp|no such host|deadline exceeded|x509:|Code: 50[23]",
}
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Clue:
    """What one Event says about one ExternalSecret."""

    uid: str
    is_failure: bool  # Otherwise ESO went on without a key that it could not find.
    cause: Cause
    entry: str  # Such as spec.data[0].
    time: datetime
    object_version: int  # The object's resourceVersion when this first happened.
    order: int  # Settles which of two Events in one second came last.


def classify(message: str) -> tuple[Cause, str]:
    """Return the cause, and the entry of the spec that failed if the message names one."""
    message = message[:2000]
    entry = _ENTRY.match(message)
    error = message[entry.end() :] if entry else message
    words = " ".join(word for word in _QUOTED.sub("", error).split() if "/" not in word)
    causes = (
        *(cause for cause, shape in _BY_SHAPE.items() if re.search(shape, error)),
        *(cause for cause, text in _BY_WORDS.items() if re.search(text, words, re.IGNORECASE)),
        Cause.UNKNOWN,
    )
    return causes[0], entry[1] if entry else ""


def read_event(raw: Json) -> Clue | None:
    is_failure = raw.get("type") == "Warning"
    if not is_failure and raw.get("reason") != "MissingProviderSecret":
        return None
    cause, entry = classify(raw.get("message") or "") if is_failure else (Cause.KEY_MISSING, "")
    metadata, subject = raw.get("metadata", {}), raw.get("involvedObject", {})
    time = (
        (raw.get("series") or {}).get("lastObservedTime")
        or raw.get("lastTimestamp")
        or raw.get("eventTime")
        or metadata.get("creationTimestamp")
    )
    return Clue(
        uid=subject.get("uid", ""),
        is_failure=is_failure,
        cause=cause,
        entry=entry,
        time=parse_time(time) or _LONG_AGO,
        object_version=parse_number(subject.get("resourceVersion")),
        order=parse_number(metadata.get("resourceVersion")),
    )


def by_object(clues: Iterable[Clue | None]) -> dict[str, list[Clue]]:
    """Group clues by the object's UID, newest first."""
    grouped: dict[str, list[Clue]] = {}
    for clue in sorted(filter(None, clues), key=lambda c: (c.time, c.order), reverse=True):
        grouped.setdefault(clue.uid, []).append(clue)
    return grouped


async def read_clues(
    kube: KubeClient, namespaces: list[str], uids: Collection[str]
) -> dict[str, list[Clue]] | None:
    """Return the clues about these objects, or None if the Events cannot be read."""

    def read_if_wanted(raw: Json) -> Clue | None:
        return read_event(raw) if raw.get("involvedObject", {}).get("uid") in uids else None

    paths = scoped_paths("/api/v1", "events", namespaces)
    selector = "involvedObject.kind=ExternalSecret"
    clues = await kube.list_if_allowed(paths, read_if_wanted, fieldSelector=selector)
    return None if clues is None else by_object(clues)
