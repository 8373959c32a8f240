"""What was read without a lock, so that it can be checked again under one."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


class Reads:
    def __init__(self) -> None:
        self._seen: list[tuple[QuerySet[Any], tuple[str, ...], dict[Any, tuple[Any, ...]]]] = []

    def of(self, query: QuerySet[Row], *columns: str) -> list[Row]:
        """Return the rows, and remember which they were and what these columns held."""
        self.note(query, rows := list(query), *columns)
        return rows

    def note(self, query: QuerySet[Row], rows: Iterable[Row], *columns: str) -> None:
        values = map(attrgetter("pk", *columns), rows)
        self._seen.append((query, columns, {row[0]: row for row in values}))

    def are_current(self) -> bool:
        return all(
            {row[0]: row for row in query.values_list("pk", *columns)} == seen
            for query, columns, seen in self._seen
        )
