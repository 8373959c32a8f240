"""Documents as people read them: YAML, and the difference between two."""

from collections.abc import Iterable, Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate
from typing import Any

import yaml

from portal.documents.canonical import Json

_FIRST = ("apiVersion", "kind", "metadata", "name", "backend", "secretKey", "key", "user")
_CONTEXT_LINES = 4
_COMPARISONS_PER_LINE = 200


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: Any, value: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, "|" if "\n" in value else None)


def _mapping(dumper: Any, value: Json) -> Any:
    # PostgreSQL does not keep the order of JSON fields, so the order is fixed here.
    def rank(name: str) -> tuple[int, str]:
        return (_FIRST.index(name) if name in _FIRST else len(_FIRST), name)

    pairs = [(name, value[name]) for name in sorted(value, key=rank)]
    return dumper.represent_mapping("tag:yaml.org,2002:map", pairs)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(dict, _mapping)


def to_yaml(document: Json | None) -> str:
    if document is None:
        return ""
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, width=1_000_000)


def to_yaml_stream(documents: Iterable[Json]) -> str:
    return "---\n".join(map(to_yaml, documents))


class _BoundedMatcher(SequenceMatcher[str]):
    """difflib is cubic on repetitive text. Past a budget, what is left counts as replaced."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(a=old, b=new)
        positions = self.b2j  # type: ignore[attr-defined]
        self._cost_up_to = [0, *accumulate(1 + len(positions.get(line, ())) for line in old)]
        self._budget = _COMPARISONS_PER_LINE * (len(old) + len(new))

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        cost = self._cost_up_to[-1 if ahi is None else ahi] - self._cost_up_to[alo]
        if cost > self._budget:
            return Match(alo, blo, 0)
        self._budget -= cost
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(before: Json | None, after: Json | None) -> str:
    """Return hunks that start with @@, without the two file-name lines."""
    old, new = to_yaml(before).splitlines(), to_yaml(after).splitlines()
    return "\n".join(_hunks(old, new))


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _BoundedMatcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        first, last = group[0], group[-1]
        yield f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
