"""Gives the clusters of a wave their new revision. The caller holds the tenant's lock."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Max, Q

from portal.actors import Actor
from portal.audit import log
from portal.changes.edits import KEEP, REMOVE
from portal.changes.estates import stored_planner
from portal.documents.canonical import Json
from portal.fleet.models import Environment
from portal.mappings.claims import contested_beside
from portal.mappings.committing import store_steps
from portal.mappings.handover import Handover, carry_over
from portal.mappings.models import Delivery, DeliveryQuerySet
from portal.mappings.planning import DeliveryPlanner
from portal.mappings.states import WAITING, Cause, State
from portal.mappings.steps import Step, Subject
from portal.policy.freezes import Window, frozen_among
from portal.policy.waves import Wave
from portal.records import Authority
from portal.rollouts.holds import holds_of, members_where, newest
from portal.rollouts.models import Rollout

JOB = "rollouts"


def frozen_now(now: datetime) -> dict[str, Window]:
    return frozen_among({row.name: row.parsed.spec for row in Environment.objects.live()}, now)


def deliveries_of(rollout: Rollout) -> DeliveryQuerySet:
    return Delivery.objects.filter(mapping__in=rollout.members.values("mapping"))


def event(rollout: Rollout, verb: str, wave: Wave | None = None, **detail: object) -> log.Entry:
    place: Json = {"environment": wave.environment, "wave": wave.number} if wave else {}
    change = rollout.change
    return log.Entry(f"rollout.{verb}", change.ref, detail=place | detail, change_id=change.id)


def plan_members(
    rollout: Rollout, planner: DeliveryPlanner, clusters: Collection[str] | None = None
) -> list[Step]:
    """Plan as the change did, but with today's grants, and without the waves that still wait."""
    change, members = rollout.change, list(members_where(rollout=rollout))
    subjects: dict[UUID, Subject] = {m.pk: newest(m, edited=True) for m in members}
    contested = contested_beside(mapping__in=rollout.members.values("mapping"))
    rivals = {d.mapping_id: d.mapping for d in contested.select_related("mapping__tenant")}
    members += members_where(mapping__in=rivals.keys() - subjects.keys())
    subjects = {m.pk: newest(m) for m in members} | subjects
    for key, mapping in rivals.items():
        subjects.setdefault(key, Subject(mapping, mapping.parsed, mapping.revision, edited=False))
        planner.estate.tenants.setdefault(mapping.tenant.name, mapping.tenant.parsed.spec)
    planner.holds = holds_of(members, planner.estate)
    steps = planner.plan(list(subjects.values()), clusters, [])
    carry_over(Handover.from_json(change.handover), steps)
    if change.secret != REMOVE:
        for step in steps:
            step.deletes = []  # Nobody has approved that, so the worker will not write it.
    return steps


def note_baselines(rollout: Rollout, positions: Collection[int]) -> None:
    """Call before a wave's steps are stored."""
    is_amiss = ~Q(cause__in=[Cause.NONE, Cause.PAUSED, *WAITING]) | Q(state=State.FAILED.value)
    failing, waves = deliveries_of(rollout).wanted().filter(is_amiss), rollout.waves
    for position in positions:
        own = failing.filter(cluster__name__in=waves[position].clusters)
        rollout.baselines[str(position)] = {"failing": list(own.values_list("id", flat=True))}


def note_released(actor: Actor, rollout: Rollout, positions: Collection[int]) -> None:
    """Call once they are stored."""
    last, waves = Delivery.objects.aggregate(last=Max("id", default=0))["last"], rollout.waves
    for position in positions:
        rollout.baselines[str(position)]["last"] = last
    rollout.save()
    released = (waves[position] for position in positions)
    log.record_all(
        actor, [event(rollout, "release", w, clusters=list(w.clusters)) for w in released]
    )


def release(
    actor: Actor,
    rollout: Rollout,
    positions: Collection[int],
    now: datetime,
    *,
    passes_freeze: bool = False,
) -> None:
    """The waves at these positions no longer wait."""
    rollout.save()
    note_baselines(rollout, positions)
    planner, waves, change = stored_planner(), rollout.waves, rollout.change
    clusters = {name for position in positions for name in waves[position].clusters}
    steps = plan_members(rollout, planner, clusters & planner.clusters.keys())
    exempt = planner.estate.environments if passes_freeze else ()
    for releases in (False, True):  # One that has lost its grant since is not left running.
        alike = [step for step in steps if step.releases == releases]
        store_steps(alike, [], change.secret or KEEP, Authority(change.id, now), thawed=exempt)
    note_released(actor, rollout, positions)
