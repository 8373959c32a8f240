"""What has changed in one cluster, as far as a pass could care. No text of an object is kept."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from portal.documents import specs
from portal.documents.canonical import Json, canonical_json
from portal.documents.rendering import INSTALLATION_LABEL
from syncapp.kube.observed import parse_time, secret_name_of

Name = tuple[str, str]  # A namespace and a name.

_CLOCK_ERROR = 5.0
# An object that changes more often than this in one interval waits for the next.
_MOST_CHANGES = 8


class Summary(NamedTuple):
    fingerprint: int
    secret_name: str = ""
    is_ours: bool = False
    stale_at: float = math.inf  # When ESO's next refresh is overdue, by the cluster's clock.


def _name_and_fingerprint(raw: Json, *more: object) -> tuple[Name, int]:
    metadata = raw["metadata"]
    fields = ("uid", "generation", "labels", "annotations", "deletionTimestamp", "finalizers")
    conditions = (raw.get("status") or {}).get("conditions") or ()
    verdicts = [
        [c.get(name) for name in ("type", "status", "reason", "message")] for c in conditions
    ]
    fingerprint = hash(canonical_json([[metadata.get(name) for name in fields], verdicts, more]))
    return (metadata.get("namespace", ""), metadata["name"]), fingerprint


def summarise_store(raw: Json) -> tuple[Name, Summary]:
    name, fingerprint = _name_and_fingerprint(raw)
    return name, Summary(fingerprint)


def summarise(raw: Json, installation: str) -> tuple[Name, Summary]:
    """ESO writes the time of each refresh, which is news only where Events may say more."""
    spec, status = raw.get("spec") or {}, raw.get("status") or {}
    has_events = specs.deletion_policy(spec) != "Retain" or spec.get("target", {}).get("immutable")
    name, fingerprint = _name_and_fingerprint(
        raw, status.get("syncedResourceVersion"), has_events and status.get("refreshTime")
    )
    refreshed_at, stale_at = parse_time(status.get("refreshTime")), math.inf
    if refreshed_at and specs.is_periodic(spec):
        stale_at = refreshed_at.timestamp() + 2 * specs.refresh_seconds(spec) + _CLOCK_ERROR
    is_ours = (raw["metadata"].get("labels") or {}).get(INSTALLATION_LABEL) == installation
    return name, Summary(fingerprint, secret_name_of(raw), is_ours, stale_at)


class News:
    def __init__(self) -> None:
        self.names: set[Name] = set()
        self.of_stores = self.of_others = False
        self.namespaces: set[str] = set()
        self._changes = Counter[Name]()
        self._put_off: set[Name] = set()

    def add(self, name: Name, *summaries: Summary | None) -> None:
        self._changes[name] += 1
        known = [summary for summary in summaries if summary]
        names = self.names if self._changes[name] <= _MOST_CHANGES else self._put_off
        names.update([name, *((name[0], summary.secret_name) for summary in known)])
        self.of_others |= not all(summary.is_ours for summary in known)

    def start_interval(self) -> None:
        self.names |= self._put_off
        self._changes, self._put_off = Counter(), set()


class Cache:
    """One watched collection."""

    def __init__(self, news: News, *, of_stores: bool) -> None:
        self._news, self._of_stores = news, of_stores
        self._known: dict[Name, Summary] | None = None

    def replace(self, listed: Iterable[tuple[Name, Summary]]) -> None:
        """What a second list lacks was deleted unseen. A first is followed by a full pass."""
        before, self._known = self._known, dict(listed)
        if before is None:
            self._news.of_stores |= self._of_stores
        for name in before.keys() | self._known.keys() if before is not None else ():
            self._compare(name, (before or {}).get(name), self._known.get(name))

    def update(self, item: tuple[Name, Summary], is_gone: bool) -> None:
        (name, summary), known = item, self._known if self._known is not None else {}
        before = known.pop(name, None)
        if not is_gone:
            known[name] = summary
        self._compare(name, before, known.get(name))

    def _compare(self, name: Name, before: Summary | None, after: Summary | None) -> None:
        if (before and before.fingerprint) == (after and after.fingerprint):
            return
        if self._of_stores:
            self._news.of_stores = self._news.of_others = True
        else:
            self._news.add(name, before, after)

    def find_overdue(self, cluster_time: float) -> None:
        """An operator that has stopped sends no event. Its next refresh will be news too."""
        known = self._known or {}
        for name in [name for name, summary in known.items() if summary.stale_at < cluster_time]:
            known[name] = known[name]._replace(fingerprint=0, stale_at=math.inf)
            self._news.add(name, known[name])
