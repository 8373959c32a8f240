"""When an environment's freezes hold. Those that overlap or touch count as one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from portal.documents.platform import EnvironmentSpec
from portal.documents.platform.rollout import Freeze
from portal.texts import clock

_WEEKS = 54  # So many of a weekly freeze are looked at, which takes in both changes of the clocks.


@dataclass(frozen=True, order=True, slots=True)
class Window:
    start: datetime
    end: datetime
    reasons: tuple[str, ...] = ()

    @property
    def until(self) -> str:
        reasons = f" ({', '.join(self.reasons)})" if self.reasons else ""
        return f"until {clock(self.end)}{reasons}"

    @property
    def detail(self) -> str:
        """What a delivery that waits for it says."""
        return f"The environment is frozen {self.until}."


def _windows(freeze: Freeze, now: datetime, weeks: int) -> Iterator[Window]:
    if weekly := freeze.weekly:
        spans = {weekly.in_week_of(now + timedelta(days=6 * n)) for n in range(-2, weeks * 7 // 6)}
    else:
        spans = {freeze.dates}
    reasons = (freeze.reason,) if freeze.reason else ()
    return (Window(start, end, reasons) for start, end in spans if end > now)


def windows_from(freezes: Iterable[Freeze], now: datetime, weeks: int = _WEEKS) -> list[Window]:
    """Return those that have not ended, the earliest first."""
    merged: list[Window] = []
    for window in sorted(w for freeze in freezes for w in _windows(freeze, now, weeks)):
        if merged and window.start <= (last := merged[-1]).end:
            reasons = tuple(dict.fromkeys(last.reasons + window.reasons))
            merged[-1] = replace(last, end=max(last.end, window.end), reasons=reasons)
        else:
            merged.append(window)
    return merged


def next_freeze(spec: EnvironmentSpec, now: datetime) -> Window | None:
    """Return the one in force, or else the next."""
    first = next(iter(windows_from(spec.freezes, now, weeks=4)), None)
    if first and first.end > now + timedelta(weeks=1):  # Later weeks may lengthen it.
        return windows_from(spec.freezes, now)[0]
    return first


def freeze_at(spec: EnvironmentSpec, now: datetime) -> Window | None:
    window = next_freeze(spec, now)
    return window if window and window.start <= now else None


def frozen_among(environments: Mapping[str, EnvironmentSpec], now: datetime) -> dict[str, Window]:
    return {name: w for name, spec in environments.items() if (w := freeze_at(spec, now))}


def shortened(before: list[Freeze], after: list[Freeze], now: datetime) -> Iterator[Freeze]:
    """Yield each freeze of which some time to come is no longer frozen."""
    for old in (old for old in before if old not in after):
        # Dates run out, so they do not make up for a weekly freeze.
        left = windows_from((f for f in after if f.weekly or not old.weekly), now)
        if not all(
            any(new.start <= max(was.start, now) and was.end <= new.end for new in left)
            for was in _windows(old, now, _WEEKS - 1)
        ):
            yield old
