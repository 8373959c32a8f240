"""When something undoes each repair, the portal repairs less and less often."""

from datetime import UTC, datetime, timedelta
from typing import Protocol

from syncapp.engine.divergence import Divergence

PATIENCE = 3  # This many relapses are repaired at once.
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(minutes=1), timedelta(minutes=15)


class Repaired(Protocol):
    divergence: str
    repaired_at: datetime | None
    relapses: int


def count_relapses(row: Repaired, found: Divergence | None, now: datetime, interval: float) -> int:
    """Drift is a relapse if it is new, and comes about as soon after a repair as it can be seen."""
    if found is None or found.kind != "drift" or row.divergence:
        return row.relapses
    soon = timedelta(seconds=max(2 * interval, 60))
    return row.relapses + 1 if row.repaired_at and now - row.repaired_at < soon else 0


def next_repair(row: Repaired, relapses: int) -> datetime:
    if row.repaired_at is None or relapses < PATIENCE:
        return datetime.min.replace(tzinfo=UTC)
    pause: timedelta = _FIRST_PAUSE * 2 ** min(relapses - PATIENCE, 8)
    return row.repaired_at + min(pause, _LONGEST_PAUSE)


def is_resting(row: Repaired, relapses: int, now: datetime) -> bool:
    """A time that only a fast clock can have set counts as past."""
    return now < next_repair(row, relapses) <= now + _LONGEST_PAUSE


def is_known_fight(row: Repaired, found: Divergence) -> bool:
    """What the rival writes between two repairs adds nothing to the record."""
    return found.kind == "drift" and bool(row.divergence) and row.relapses >= PATIENCE
