"""Whether a roll-out goes on, waits or halts: a pure function of its waves and what was seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from portal.documents.durations import seconds
from portal.policy.waves import Wave, WaveState

# ESO fails an object for a moment while its store is new, and tries again by itself.
PATIENCE = timedelta(seconds=10)

# `unseen` is a cluster that no worker has looked at lately. An `unreachable` one has failed.
Outcome = Literal["confirmed", "awaited", "failed", "paused", "unseen", "unreachable"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Sighting:
    """How one delivery has taken the revision that its wave released."""

    mapping: str
    cluster: str
    namespace: str = ""
    outcome: Outcome
    cause: str = ""
    since: datetime
    is_removal: bool = False
    failed_before: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Obstacle:
    environment: str
    wave: int
    mapping: str
    cluster: str
    namespace: str
    cause: str  # The delivery's, if it has one.
    is_overdue: bool = False

    def is_of(self, wave: Wave) -> bool:
        return (self.environment, self.wave) == (wave.environment, wave.number)


@dataclass(frozen=True)
class Progress:
    waves: list[Wave]
    released: list[int] = field(default_factory=list)  # Positions in `waves`.
    obstacles: list[Obstacle] = field(default_factory=list)  # Any one halts the roll-out.

    @property
    def is_done(self) -> bool:
        return all(wave.state == WaveState.PASSED for wave in self.waves)


def advance(
    waves: Sequence[Wave],
    sightings: Mapping[int, Sequence[Sighting]],
    thaws: Mapping[str, datetime],
    now: datetime,
) -> Progress:
    """`sightings` are by the wave's position, and `thaws` say when freezes end."""
    judged, obstacles = list(waves), []
    for index, wave in enumerate(waves):
        if wave.is_under_way:
            rest_until = _next_thaw(wave, waves, thaws)
            wave = _with_deadline(wave, thaws.get(wave.environment), rest_until, now)
            judged[index], found = _judge(wave, sightings.get(index, ()), bool(rest_until), now)
            obstacles += found
    if obstacles:
        return Progress(judged, obstacles=obstacles)
    released = [
        index
        for index, wave in enumerate(judged)
        if wave.state == WaveState.WAITING
        and wave.environment not in thaws
        and all(other.state == WaveState.PASSED for other in judged if wave.follows(other))
    ]
    for index in released:
        wave = replace(judged[index], released_at=now)
        judged[index] = started(wave, now) if wave.is_gated else passed(wave, now)
    return Progress(judged, released)


def started(wave: Wave, now: datetime) -> Wave:
    due_at = now + _span(wave.deadline)
    return replace(wave, state=WaveState.ROLLING, since=now, due_at=due_at, soaks_until=None)


def passed(wave: Wave, now: datetime) -> Wave:
    return replace(wave, state=WaveState.PASSED, passed_at=now, soaks_until=None)


def _span(duration: str) -> timedelta:
    return timedelta(seconds=seconds(duration))


def _next_thaw(wave: Wave, waves: Sequence[Wave], thaws: Mapping[str, datetime]) -> datetime | None:
    """While all that comes next is frozen, a wave soaks on, so that a failure still counts."""
    later = [other for other in waves if other.follows(wave)]
    nearest = [other for other in later if not any(map(other.follows, later))]
    if nearest and all(other.environment in thaws for other in nearest):
        return min(thaws[other.environment] for other in nearest)
    return None


def _with_deadline(
    wave: Wave, thaw: datetime | None, rest_until: datetime | None, now: datetime
) -> Wave:
    """Time in a freeze does not count. One that is lifted early leaves a whole deadline."""
    thaw = thaw or (rest_until if wave.state == WaveState.SOAKING else None)
    due_at = (thaw or now) + _span(wave.deadline)
    return replace(wave, due_at=due_at if thaw else min(wave.due_at or due_at, due_at))


def _judge(
    wave: Wave, sightings: Iterable[Sighting], must_rest: bool, now: datetime
) -> tuple[Wave, list[Obstacle]]:
    counted = [sighting for sighting in sightings if sighting.cluster not in wave.skipped]
    if not counted:
        return passed(wave, now), []
    since, lacking = wave.since or now, list(_lacking(counted))
    if not lacking:
        confirmed = (s.since for s in counted if s.outcome == "confirmed")
        soaks_until = max(since, wave.unseen_at or since, *confirmed) + _span(wave.soak)
        if now >= min(soaks_until, now + _span(wave.soak)) and not must_rest:
            return passed(wave, now), []
        return replace(wave, state=WaveState.SOAKING, soaks_until=soaks_until), []

    is_unseen = any(s.outcome in ("unseen", "unreachable") for s, _ in lacking)
    wave = replace(wave, soaks_until=None, unseen_at=now if is_unseen else wave.unseen_at)
    failures = [
        _obstacle(wave, s)
        for s, may_halt in lacking
        if s.outcome == "unreachable"
        or (may_halt and s.outcome == "failed" and now - max(s.since, since) >= PATIENCE)
    ]
    # A soak that was broken may start again for as long as it would have lasted.
    grace = _span(wave.soak if wave.state == WaveState.SOAKING else "0")
    if not failures and now >= (wave.due_at or now) + grace:
        return wave, [replace(_obstacle(wave, s), is_overdue=True) for s, _ in lacking]
    return wave, failures


def _lacking(sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, bool]]:
    """Yield what a wave still waits for, each with whether its failure is the change's.

    What is paused or failed beforehand does not count, once its mapping has one real success.
    """
    groups = defaultdict(list)
    for sighting in sightings:
        groups[sighting.mapping, sighting.is_removal].append(sighting)
    for group in groups.values():
        outcomes = {sighting.outcome for sighting in group}
        for s in group:
            is_excused = s.outcome == "paused" or (
                s.failed_before and s.outcome in ("failed", "awaited")
            )
            if s.outcome != "confirmed" and not (is_excused and "confirmed" in outcomes):
                yield s, not (is_excused and outcomes & {"awaited", "unseen"})


def _obstacle(wave: Wave, sighting: Sighting) -> Obstacle:
    return Obstacle(
        environment=wave.environment,
        wave=wave.number,
        mapping=sighting.mapping,
        cluster=sighting.cluster,
        namespace=sighting.namespace,
        cause=sighting.cause,
    )
