from typing import Self

from django.db import models
from pydantic import TypeAdapter

from portal.changes.models import Change
from portal.mappings.models import Mapping
from portal.policy.rollouts import Obstacle
from portal.policy.waves import Wave

_WAVES, _OBSTACLES = TypeAdapter(list[Wave]), TypeAdapter(list[Obstacle])


class RolloutQuerySet(models.QuerySet["Rollout"]):
    def live(self) -> Self:
        return self.filter(state__in=[Rollout.State.RUNNING, Rollout.State.HALTED])


class Rollout(models.Model):
    """Written only under its tenant's lock."""

    class State(models.TextChoices):
        RUNNING = "running"
        HALTED = "halted"
        DONE = "done"
        SUPERSEDED = "superseded"

    change = models.OneToOneField(Change, models.PROTECT, primary_key=True, related_name="rollout")
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING, db_index=True)
    state_since = models.DateTimeField()
    reason = models.TextField(blank=True)  # Why it is halted.
    stored_waves = models.JSONField(default=list)
    stored_obstacles = models.JSONField(default=list)
    # By a wave's position: the `last` delivery's id at its release, and those `failing` by then.
    baselines = models.JSONField(default=dict)

    objects = RolloutQuerySet.as_manager()

    def __str__(self) -> str:
        return self.state

    @property
    def is_live(self) -> bool:
        return self.state in (self.State.RUNNING, self.State.HALTED)

    @property
    def waves(self) -> list[Wave]:
        return _WAVES.validate_python(self.stored_waves)

    @waves.setter
    def waves(self, waves: list[Wave]) -> None:
        self.stored_waves = _WAVES.dump_python(waves, mode="json")

    @property
    def obstacles(self) -> list[Obstacle]:
        return _OBSTACLES.validate_python(self.stored_obstacles)

    @obstacles.setter
    def obstacles(self, obstacles: list[Obstacle]) -> None:
        self.stored_obstacles = _OBSTACLES.dump_python(obstacles, mode="json")

    def has_halted_at(self, wave: Wave) -> bool:
        return any(obstacle.is_of(wave) for obstacle in self.obstacles)

    @property
    def halt_id(self) -> str:
        """Names one halt, so that nobody overrides a later one unseen."""
        return f"{self.state_since:%Y%m%d%H%M%S%f}" if self.state == self.State.HALTED else ""


class Member(models.Model):
    """A mapping whose newest revision is being rolled out, and what waiting clusters keep."""

    mapping = models.OneToOneField(Mapping, models.PROTECT, primary_key=True, related_name="+")
    rollout = models.ForeignKey(Rollout, models.PROTECT, related_name="members")
    former = models.JSONField()  # A revision for each environment. 0 is none.
    ahead = models.JSONField(default=dict)  # By cluster, where a superseded roll-out left another.

    def __str__(self) -> str:
        return str(self.mapping_id)

    def former_on(self, cluster: str, environment: str) -> int:
        return int(self.ahead.get(cluster, self.former[environment]))

    @property
    def revisions(self) -> set[int]:
        return {*self.former.values(), *self.ahead.values()}
