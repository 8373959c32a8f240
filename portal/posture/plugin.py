"""What clusters' posture and credentials add to a change."""

from collections.abc import Iterator

from portal.actors import Actor
from portal.changes.edits import Workspace, connection_moves
from portal.changes.models import Change
from portal.changes.planning import Plan
from portal.documents.problems import Problem
from portal.posture.expiry import expiry_problems, expiry_warnings
from portal.posture.wakeups import cluster_changed
from portal.posture.warnings import posture_warnings


def check(workspace: Workspace) -> Iterator[Problem]:
    for edit in workspace.edits_of("Cluster"):
        if edit.token:
            has_waited = edit.credential_key in workspace.proposal.credentials
            yield from expiry_problems(edit.record, edit.token, has_waited=has_waited)


def warn(plan: Plan) -> Iterator[Problem]:
    documents = [edit.document for edit in plan.edits if edit.document]
    yield from posture_warnings(plan.workspace.estate, plan.visible_steps, documents)
    for edit in plan.workspace.edits_of("Cluster"):
        if edit.token:
            yield from expiry_warnings(edit.record, edit.token, waits=plan.requirement.second_admin)


def commit(actor: Actor, change: Change, plan: Plan) -> None:
    for edit in plan.workspace.edits_of("Cluster"):
        cluster_changed(edit.record, moved=bool(edit.after) and connection_moves(edit))
