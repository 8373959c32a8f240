"""What a change said before it was edited or its plan moved, and how that differs from now."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from portal.changes.models import Change
from portal.documents.canonical import Json, canonical_json, digest_of
from portal.documents.diffs import unified_diff
from portal.documents.fields import Ref
from portal.documents.screening import storable

_KEPT_VERSIONS = 10
_EDITED_BY_AUTHOR = ("documents", "removals", "secret", "reason", "ticket")


@contextmanager
def keeping_version(change: Change) -> Iterator[None]:
    """If the block alters what the change says, keep what it said: somebody may have it open."""
    before = change.version
    yield
    if change.version != before:
        change.versions.create(plan_digest=digest_of(before), content=before)
        surplus = change.versions.order_by("-id").values_list("id", flat=True)[_KEPT_VERSIONS:]
        change.versions.filter(id__in=list(surplus)).delete()


@dataclass(frozen=True, slots=True)
class Difference:
    """From one `Change.version` to another. Without `before`, only that they differ is known."""

    before: Json | None
    after: Json

    @property
    def was_edited(self) -> bool:
        return any(self._pair(name) for name in _EDITED_BY_AUTHOR)

    @property
    def fields(self) -> list[tuple[str, object, object]]:
        names = ("secret", "reason", "ticket", "waits")
        return [(name, *pair) for name in names if (pair := self._pair(name))]

    @property
    def documents(self) -> list[tuple[Ref, str]]:
        """A diff for each document that differs."""
        old, new = map(_by_ref, self._pair("documents") or ([], []))
        changed = (ref for ref in sorted({*old, *new}) if old.get(ref) != new.get(ref))
        return [(ref, unified_diff(old.get(ref), new.get(ref))) for ref in changed]

    @property
    def moved_bases(self) -> list[str]:
        old, new = self._pair("bases") or ({}, {})
        return [name for name, base in old.items() if new.get(name, base) != base]

    @property
    def new_effects(self) -> list[Json]:
        old, new = self._pair("effects") or ([], [])
        return _without(new, old)

    @property
    def former_effects(self) -> list[Json]:
        old, new = self._pair("effects") or ([], [])
        return _without(old, new)

    @property
    def new_dangers(self) -> list[str]:
        old, new = self._pair("dangers") or ([], [])
        return sorted(set(new) - set(old))

    @property
    def former_dangers(self) -> list[str]:
        old, new = self._pair("dangers") or ([], [])
        return sorted(set(old) - set(new))

    def _pair(self, name: str) -> tuple[Any, Any] | None:
        if self.before is None or self.before.get(name) == self.after.get(name):
            return None
        return self.before[name], self.after[name]


def difference_since(change: Change, plan_digest: str) -> Difference | None:
    """Return None if the change still says what it said under that digest."""
    if not plan_digest or plan_digest == change.plan_digest:
        return None
    earlier = change.versions.filter(plan_digest=storable(plan_digest)).last()
    return Difference(earlier.content if earlier else None, change.version)


def _by_ref(documents: list[Json]) -> dict[Ref, Json]:
    return {
        Ref(d["kind"], d["metadata"]["name"], d["metadata"].get("tenant", "")): d for d in documents
    }


def _without(entries: list[Json], others: list[Json]) -> list[Json]:
    known = set(map(canonical_json, others))
    return [entry for entry in entries if canonical_json(entry) not in known]
