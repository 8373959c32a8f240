"""What catalogues and revoked keys add to a change."""

from collections.abc import Iterator
from dataclasses import replace

from portal.actors import Actor
from portal.audit import log
from portal.catalogue import listings
from portal.catalogue.checks import catalogue_problems
from portal.catalogue.revocations import revocations_in
from portal.catalogue.warnings import key_warnings
from portal.changes.edits import Workspace
from portal.changes.models import Change
from portal.changes.planning import Plan
from portal.documents.problems import Problem
from portal.mappings.models import Delivery
from portal.mappings.waiting import pass_freeze


def check(workspace: Workspace) -> Iterator[Problem]:
    return catalogue_problems(workspace.estate, [edit.ref for edit in workspace.edits])


def warn(plan: Plan) -> Iterator[Problem]:
    for revocation in revocations_in(plan):
        yield from revocation.warnings()
    yield from key_warnings(plan.workspace.estate, plan.visible_steps)


def commit(actor: Actor, change: Change, plan: Plan) -> None:
    for edit in plan.workspace.edits_of("Backend"):
        listings.wake(edit.record)
    for revocation in revocations_in(plan):
        pass_freeze(Delivery.objects.filter(id__in=revocation.earlier_removals))
        log.record_all(actor, [replace(e, change_id=change.id) for e in revocation.events()])
