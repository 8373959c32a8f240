"""The job that moves one roll-out on. All it knows is stored, so any worker can take it up."""

import time
from datetime import datetime, timedelta
from uuid import UUID

from portal import clock
from portal.actors import WORKER, Actor
from portal.audit import log
from portal.changes.locking import writing_for
from portal.policy import rollouts
from portal.policy.rollouts import Obstacle, Progress
from portal.policy.waves import WaveState
from portal.rollouts.models import Rollout
from portal.rollouts.releasing import event, frozen_now, release
from portal.rollouts.sightings import sightings_of
from portal.texts import some_of

_MOST_OBSTACLES = 100
_LONGEST_PAUSE = timedelta(minutes=1)


def advance(change_id: str) -> timedelta | None:
    running = Rollout.objects.filter(pk=UUID(change_id), state=Rollout.State.RUNNING)
    started, now = time.monotonic(), clock.now()
    if (rollout := running.first()) is None:
        return None
    progress = _progress(rollout, now)
    cost = timedelta(seconds=time.monotonic() - started)
    if progress.waves != rollout.waves or progress.obstacles or progress.is_done:
        with writing_for(rollout.change.tenant):
            if (rollout := running.first()) is None:
                return None
            progress = _progress(rollout, now := clock.now())
            _store(rollout, progress, now)
    if rollout.state != Rollout.State.RUNNING:
        return None
    return timedelta() if progress.released else _pause(progress, now, cost)


def _progress(rollout: Rollout, now: datetime) -> Progress:
    thaws = {name: window.end for name, window in frozen_now(now).items()}
    return rollouts.advance(rollout.waves, sightings_of(rollout), thaws, now)


def _pause(progress: Progress, now: datetime, cost: timedelta) -> timedelta:
    under_way = [wave for wave in progress.waves if wave.is_under_way]
    if not under_way:
        return min([_LONGEST_PAUSE, *(window.end - now for window in frozen_now(now).values())])
    soaks = (wave.soaks_until - now if wave.soaks_until else timedelta() for wave in under_way)
    return max(min(timedelta(seconds=5), *map(abs, soaks)), timedelta(seconds=1), 10 * cost)


def _store(rollout: Rollout, progress: Progress, now: datetime) -> None:
    for before, wave in zip(rollout.waves, progress.waves, strict=True):
        if before.is_under_way and wave.state == WaveState.PASSED:
            log.record(WORKER, event(rollout, "pass", wave))
    rollout.waves = progress.waves
    if progress.obstacles:
        _halt(rollout, progress.obstacles, now)
    elif progress.released:
        release(WORKER, rollout, progress.released, now)
    if progress.is_done:
        finish(WORKER, rollout, now)
    rollout.save()


def finish(actor: Actor, rollout: Rollout, now: datetime) -> None:
    rollout.state, rollout.state_since, rollout.baselines = Rollout.State.DONE, now, {}
    rollout.reason, rollout.obstacles = "", []
    rollout.members.all().delete()
    log.record(actor, event(rollout, "finish"))


def _halt(rollout: Rollout, obstacles: list[Obstacle], now: datetime) -> None:
    rollout.state, rollout.state_since = Rollout.State.HALTED, now
    # One of each cluster comes first, so that every cluster at fault can be skipped.
    examples = list({obstacle.cluster: obstacle for obstacle in reversed(obstacles)}.values())
    rollout.obstacles = list(dict.fromkeys(examples[::-1] + obstacles[:_MOST_OBSTACLES]))
    wave = next(filter(obstacles[0].is_of, rollout.waves))
    own = [obstacle for obstacle in obstacles if obstacle.is_of(wave)]
    clusters, causes = {o.cluster for o in own}, {o.cause for o in own if o.cause}
    what = f"was not confirmed within {wave.deadline}" if own[0].is_overdue else "has failed"
    why = f": {some_of(causes)}" if causes else ""
    rollout.reason = f"{str(wave).capitalize()} {what} on {some_of(clusters)}{why}."
    entry = event(rollout, "halt", wave, clusters=sorted(clusters), causes=sorted(causes))
    entry.reason = rollout.reason
    log.record(WORKER, entry)
