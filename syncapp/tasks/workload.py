"""How much one worker takes on at a time.

A pass holds its cluster's deliveries in memory, and all passes share one processor. Too many at
once would spend their time reading.
"""

import time
from dataclasses import dataclass, field
from uuid import UUID

MOST_DELIVERIES = 20_000
# A pass this small is over in a moment, so it never waits for the large ones.
FEW_DELIVERIES = 200
# Of small full passes, and as many of partial ones. More would only make calls time out.
MOST_PASSES = 12
# After this many seconds without its first answer, a cluster no longer keeps others waiting.
PATIENCE = 1.0


@dataclass
class Share:
    deliveries: int
    started: float = field(default_factory=time.monotonic)
    has_answered: bool = False
    is_loading: bool = False  # It waits for the database, and has yet to call its cluster.

    def note_call(self) -> None:
        self.started, self.is_loading = time.monotonic(), False

    def note_answer(self) -> None:
        self.has_answered = True

    @property
    def counts(self) -> bool:
        return self.has_answered or self.is_loading or time.monotonic() - self.started < PATIENCE


class Workload:
    def __init__(self) -> None:
        self._shares: dict[UUID, Share] = {}

    def has(self, cluster_id: UUID) -> bool:
        return cluster_id in self._shares

    def has_room_for(self, cluster_id: UUID, deliveries: int) -> bool:
        """The last pass may overshoot the limit, or smaller clusters could starve a large one."""
        if cluster_id in self._shares:
            return False  # Its lease has run out under a pass that is still going.
        counting = [share for share in self._shares.values() if share.counts]
        if deliveries <= FEW_DELIVERIES:
            alike = [share for share in counting if bool(share.deliveries) == bool(deliveries)]
            return len(alike) < MOST_PASSES
        return sum(share.deliveries for share in counting) < MOST_DELIVERIES

    def add(self, cluster_id: UUID, deliveries: int) -> Share:
        return self._shares.setdefault(cluster_id, Share(deliveries))

    def remove(self, cluster_id: UUID) -> None:
        del self._shares[cluster_id]
