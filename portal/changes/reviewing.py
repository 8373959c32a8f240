"""Approving, rejecting, withdrawing and discussing a change."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from portal.actors import Actor
from portal.audit import log
from portal.changes.committing import close, commit, store_description
from portal.changes.models import Approval, Change, Comment
from portal.changes.planning import replan
from portal.changes.queries import change_for, possible_approvers
from portal.manifests.fields import Ref
from portal.manifests.problems import InvalidDocuments
from portal.refusals import Conflict, Forbidden, Refusal
from portal.tenants.access import with_current_roles
from portal.texts import accepted_text


@contextmanager
def _locked(actor: Actor, entry: log.Entry, change_id: uuid.UUID) -> Iterator[tuple[Actor, Change]]:
    entry.subject = Ref("Change", str(change_id))
    with log.writing():
        actor = with_current_roles(actor)
        change = change_for(actor, change_id)
        entry.subject, entry.change_id = change.ref, change.id
        yield actor, change


def approve(actor: Actor, change_id: uuid.UUID, digest: str) -> Change:
    """Approve exactly this content, and commit it once enough others have."""
    with log.attempt(actor, "change.approve") as entry:
        with _locked(actor, entry, change_id) as (actor, change):
            _require_approver(actor, change)
            _require_pending(change, digest)
            eligible = {user.id for user in possible_approvers(change)}
            if actor.id not in eligible:
                raise Forbidden("You became an approver after this change was proposed.")
            try:
                plan = replan(change)
            except (Refusal, InvalidDocuments) as obstacle:
                close(actor, change, Change.State.CONFLICT, f"It can no longer commit. {obstacle}")
            else:
                store_description(change, plan)
                _add_approval(actor, change, entry)
                given = change.approvals.filter(digest=change.digest, approver_id__in=eligible)
                approvers = list(given.values_list("approver__username", flat=True))
                if len(approvers) >= change.approvals_needed:
                    commit(actor, change, plan, approvers)
                return change
        # Raised outside the transaction, so that the change stays closed.
        raise Conflict(change.outcome)


def _add_approval(actor: Actor, change: Change, entry: log.Entry) -> None:
    _, is_new = Approval.objects.get_or_create(
        change=change, approver_id=actor.id, defaults={"digest": change.digest}
    )
    if is_new:
        entry.detail = {"digest": change.digest}
        log.record(actor, entry)


def reject(actor: Actor, change_id: uuid.UUID, *, reason: str = "", digest: str = "") -> Change:
    with (
        log.attempt(actor, "change.reject") as entry,
        _locked(actor, entry, change_id) as (actor, change),
    ):
        _require_approver(actor, change)
        _require_pending(change, digest or change.digest)
        close(actor, change, Change.State.REJECTED, accepted_text(reason, "reason"))
    return change


def withdraw(actor: Actor, change_id: uuid.UUID, *, reason: str = "", digest: str = "") -> Change:
    with (
        log.attempt(actor, "change.withdraw") as entry,
        _locked(actor, entry, change_id) as (actor, change),
    ):
        if change.author_id != actor.id:
            raise Forbidden("Only its author withdraws a change. An approver can reject it.")
        _require_pending(change, digest or change.digest)
        close(actor, change, Change.State.WITHDRAWN, accepted_text(reason, "reason"))
    return change


def may_comment(actor: Actor, change: Change) -> bool:
    return actor.is_platform_admin or bool(
        change.tenant and actor.holds("editor", change.tenant.name)
    )


def comment(actor: Actor, change_id: uuid.UUID, text: str) -> Comment:
    with (
        log.attempt(actor, "change.comment") as entry,
        _locked(actor, entry, change_id) as (actor, change),
    ):
        if not may_comment(actor, change):
            raise Forbidden("Comments are for a tenant's editors and above, and platform admins.")
        entry.reason = accepted_text(text, "text", required=True)
        log.record(actor, entry)
        return Comment.objects.create(change=change, author_id=actor.user_id, text=entry.reason)


def _require_approver(actor: Actor, change: Change) -> None:
    if change.author_id == actor.id:
        raise Forbidden(
            "Nobody approves or rejects their own change. You can withdraw it.", code="own-change"
        )
    if change.tenant is None:
        actor.require_platform_admin()
    else:
        actor.require("approver", change.tenant.name)


def _require_pending(change: Change, digest: str) -> None:
    if change.state != Change.State.PENDING:
        message = f"This change is no longer pending: its state is {change.state}. {change.outcome}"
        raise Conflict(message.strip(), code="not-pending")
    if digest != change.digest:
        raise Conflict(
            "That digest is not this change's. Read the change, and send the digest that it shows.",
            code="digest-mismatch",
        )
