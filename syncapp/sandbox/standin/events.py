"""Writes core Events as client-go does: repeats are counted, and floods are dropped."""

import time
from contextlib import suppress
from typing import Literal

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, ApiError, path_of
from syncapp.sandbox.standin.formats import timestamp

COMPONENT = "external-secrets-stand-in"
BURST = 25
REFILL_SECONDS = 300

EventType = Literal["Normal", "Warning"]


class EventRecorder:
    def __init__(self, api: AdminApi) -> None:
        self._api = api
        self._written: dict[tuple[str, ...], tuple[str, int]] = {}  # Path and count.
        self._allowances: dict[tuple[str, str], tuple[float, float]] = {}  # Events left, and when.

    def record(self, obj: Json, event_type: EventType, reason: str, message: str) -> None:
        uid = obj["metadata"]["uid"]
        if not self._spend_allowance(uid, event_type):
            return
        identity = (uid, event_type, reason, message)
        # Events are best effort: a terminating namespace, for one, refuses them.
        with suppress(ApiError):
            event = self._count_again(identity) or self._api.create(
                _new_event(obj, event_type, reason, message), field_manager=COMPONENT
            )
            self._written[identity] = (path_of(event), event["count"])

    def _count_again(self, identity: tuple[str, ...]) -> Json | None:
        if identity not in self._written:
            return None
        path, count = self._written[identity]
        changes = {"count": count + 1, "lastTimestamp": timestamp()}
        try:
            return self._api.patch(path, changes, field_manager=COMPONENT)
        except ApiError as error:
            if error.status == 404:  # It has expired.
                return None
            raise

    def _spend_allowance(self, uid: str, event_type: EventType) -> bool:
        now = time.monotonic()
        left, counted_at = self._allowances.get((uid, event_type), (BURST, now))
        left = min(BURST, left + (now - counted_at) / REFILL_SECONDS)
        allowed = left >= 1
        self._allowances[uid, event_type] = (left - 1 if allowed else left, now)
        return allowed


def _new_event(obj: Json, event_type: EventType, reason: str, message: str) -> Json:
    metadata = obj["metadata"]
    identifiers = ("namespace", "name", "uid", "resourceVersion")
    now = timestamp()
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": f"{metadata['name'][:200].rstrip('.-')}.{time.time_ns():x}",
            "namespace": metadata.get("namespace", "default"),
        },
        "involvedObject": {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}
        | {field: metadata[field] for field in identifiers if field in metadata},
        "type": event_type,
        "reason": reason,
        "message": message,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
    }
