"""A plan's warnings as pages show them: each text once, and routine notes apart."""

from collections.abc import Iterable
from dataclasses import dataclass

from portal.changes.notes import is_note
from portal.documents.canonical import Json


@dataclass(frozen=True, slots=True)
class GroupedWarnings:
    warnings: list[Json]
    notes: list[Json]


def grouped_warnings(warnings: Iterable[Json]) -> GroupedWarnings:
    distinct = {(w["document"], w["message"]): w for w in warnings}.values()
    return GroupedWarnings(
        [warning for warning in distinct if not is_note(warning["code"])],
        [warning for warning in distinct if is_note(warning["code"])],
    )
