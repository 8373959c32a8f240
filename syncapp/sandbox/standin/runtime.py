"""The machinery of a controller: watches that fill a queue, and a worker that drains it."""

import heapq
import logging
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, ApiError

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1
LAST_RETRY_SECONDS = 7 * 60
RECONNECT_SECONDS = 0.5


class Key(NamedTuple):
    kind: str
    namespace: str  # Empty for a cluster-scoped object.
    name: str

    @classmethod
    def of(cls, kind: str, obj: Json) -> "Key":
        return cls(kind, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    def __str__(self) -> str:
        return "/".join(filter(None, self))


class Retry(Exception):
    """The failure has been reported on the object; try again after a growing delay."""


class WorkQueue:
    """Holds each key once, at the earliest time that was asked for."""

    def __init__(self) -> None:
        self._due: dict[Key, float] = {}
        self._schedule: list[tuple[float, Key]] = []
        self._changed = threading.Condition()

    def add(self, key: Key, delay: float = 0) -> None:
        due = time.monotonic() + delay
        with self._changed:
            if due < self._due.get(key, float("inf")):
                self._due[key] = due
                heapq.heappush(self._schedule, (due, key))
                self._changed.notify()

    def take(self) -> Key:
        with self._changed:
            while True:
                wait = self._schedule[0][0] - time.monotonic() if self._schedule else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, key = heapq.heappop(self._schedule)
                if self._due.get(key) == due:  # Otherwise an earlier entry has replaced it.
                    del self._due[key]
                    return key


def work_forever(queue: WorkQueue, reconcile: Callable[[Key], float | None]) -> None:
    """`reconcile` returns the seconds until the object needs another look, or None."""
    failures: Counter[Key] = Counter()
    while True:
        key = queue.take()
        try:
            delay = reconcile(key)
        except Exception as error:
            if isinstance(error, ApiError) and error.status == 409:
                delay = 0  # The object moved on while it was being handled.
            else:
                _log_failure(key, error)
                delay = min(FIRST_RETRY_SECONDS * 2 ** failures[key], LAST_RETRY_SECONDS)
                failures[key] += 1
        else:
            del failures[key]
        if delay is not None:
            queue.add(key, delay)


def _log_failure(key: Key, error: Exception) -> None:
    # An exception's own text can quote a value.
    if isinstance(error, ApiError):
        logger.warning("%s: an API call failed with status %s", key, error.status)
    elif not isinstance(error, Retry):
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("%s: unexpected %s\n%s", key, type(error).__name__, frames)


class Watch:
    """Calls `on_change(key, before, after)` for every change; None stands for an absent object."""

    def __init__(
        self,
        api: AdminApi,
        kind: str,
        path: str,
        on_change: Callable[[Key, Json | None, Json | None], None],
    ) -> None:
        self.listed = threading.Event()
        self._api = api
        self._kind = kind
        self._path = path
        self._on_change = on_change
        self._seen: dict[Key, Json] = {}

    def run_forever(self) -> None:
        while True:
            try:
                self._follow(self._list())
            except ApiError:
                time.sleep(RECONNECT_SECONDS)

    def _list(self) -> str:
        listing = self._api.request("GET", self._path)
        current = {Key.of(self._kind, obj): obj for obj in listing["items"]}
        for key in self._seen.keys() | current.keys():
            self._record(key, current.get(key))
        self.listed.set()
        return str(listing["metadata"]["resourceVersion"])

    def _follow(self, version: str) -> None:
        for event in self._api.watch(self._path, version):
            if event["type"] != "BOOKMARK":
                obj = event["object"]
                self._record(Key.of(self._kind, obj), None if event["type"] == "DELETED" else obj)

    def _record(self, key: Key, after: Json | None) -> None:
        before = self._seen.pop(key, None)
        if after is not None:
            self._seen[key] = after
        if _version(before) != _version(after):
            self._on_change(key, before, after)


def _version(obj: Json | None) -> str | None:
    return obj["metadata"]["resourceVersion"] if obj else None
