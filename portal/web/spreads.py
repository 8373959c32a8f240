"""How a set of deliveries is spread over the states."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Aggregate, Count, QuerySet, Sum

from portal.mappings.states import State

WORST_FIRST = (
    *(State.FAILED, State.UNREACHABLE, State.BLOCKED, State.STALE),
    *(State.REMOVING, State.PENDING, State.APPLIED, State.SYNCED, State.REMOVED),
)


@dataclass(frozen=True, slots=True)
class Share:
    state: str
    count: int
    start: float  # Both in percent of the whole.
    width: float


class Spread:
    def __init__(self, counts: Counter[str] | None = None) -> None:
        self.counts = counts or Counter()

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.counts + other.counts)

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def shares(self) -> list[Share]:
        shares, start = [], 0.0
        for state in WORST_FIRST:
            if count := self.counts[state]:
                width = 100 * count / self.total
                shares.append(Share(state, count, round(start, 2), round(width, 2)))
                start += width
        return shares


def spreads_of_deliveries(deliveries: QuerySet[Any], by: str) -> dict[Any, Spread]:
    return _spreads(deliveries, by, Count("*"))


def spreads_of_tallies(tallies: QuerySet[Any], by: str) -> dict[Any, Spread]:
    return _spreads(tallies, by, Sum("count"))


def _spreads(rows: QuerySet[Any], by: str, total: Aggregate) -> dict[Any, Spread]:
    spreads: dict[Any, Spread] = defaultdict(Spread)
    for key, state, count in rows.order_by().values_list(by, "shown_state").annotate(total=total):
        spreads[key].counts[state] = count
    return spreads
