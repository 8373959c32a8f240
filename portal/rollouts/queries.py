"""Roll-outs and freezes, as an actor may see them."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from portal import clock
from portal.actors import Actor
from portal.changes.models import Change
from portal.changes.queries import HEAVY_FIELDS, change_for
from portal.fleet.queries import environments_for
from portal.policy.freezes import Window, next_freeze
from portal.refusals import NotFound
from portal.rollouts.models import Rollout
from portal.tenants.scoping import own_history


def rollout_of(change: Change) -> Rollout | None:
    return change.rollout if hasattr(change, "rollout") else None


def rollout_for(actor: Actor, change_id: UUID) -> Rollout:
    if rollout := rollout_of(change_for(actor, change_id, requests=False)):
        return rollout
    raise NotFound("roll-out")


def rollouts_for(actor: Actor) -> QuerySet[Rollout]:
    rollouts = Rollout.objects.select_related("change__tenant").order_by("-state_since")
    light = rollouts.defer("baselines", *(f"change__{name}" for name in HEAVY_FIELDS))
    return own_history(actor, light, "change__created_at", "change__tenant")


@dataclass(frozen=True, slots=True)
class NextFreeze:
    environment: str
    window: Window
    is_in_force: bool


def next_freezes(actor: Actor) -> list[NextFreeze]:
    """Return for each environment the freeze in force, or else its next. The soonest is first."""
    now = clock.now()
    found = (
        NextFreeze(row.name, window, window.start <= now)
        for row in environments_for(actor)
        if (window := next_freeze(row.parsed.spec, now))
    )
    return sorted(found, key=lambda freeze: freeze.window)
