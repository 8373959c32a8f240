"""Refuses a proposal that would leave its author with no way to undo it.

Only new proposals are checked: stored documents and waiting changes are not.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from uuid import UUID

from django.db.models import Q

from portal import clock
from portal.accounts.holdings import Origin
from portal.accounts.models import GroupMembership, InstallationRole, User
from portal.actors import PLATFORM_ADMIN, Actor
from portal.changes.edits import Edit, Workspace
from portal.documents.platform import AdministrationDocument, TenantDocument
from portal.documents.platform.members import InstallationMember, LocalGroup, Member
from portal.documents.problems import Problem
from portal.refusals import Conflict

_NO_END = datetime.max.replace(tzinfo=UTC)


def refuse_lockout(actor: Actor, workspace: Workspace) -> None:
    problems = [p for edit in workspace.edits_of("Administration") for p in _lone_admin(edit)]
    # A platform admin can name an owner again, and in an incident must be free to remove any.
    if not actor.is_platform_admin:
        groups = workspace.estate.administration.groups
        for edit in workspace.edits_of("Tenant"):
            problems += _last_owner(actor, edit, groups)
    if problems:
        raise Conflict(problems=problems, code=problems[0].code)


def _lone_admin(edit: Edit) -> Iterator[Problem]:
    if not isinstance(edit.document, AdministrationDocument):
        return
    spec = edit.document.spec
    if not spec.two_person or (edit.previous and edit.previous.spec.two_person):
        return
    given = InstallationRole.objects.current().filter(role=PLATFORM_ADMIN, origin=Origin.DIRECT)
    named = _holders(PLATFORM_ADMIN, spec.members, spec.groups)
    if len({*given.values_list("user_id", flat=True), *named}) < 2:
        message = (
            "This needs a second platform admin, or nobody could approve a change, not even "
            "turning it off. First give another user that role, under Users or as a member here."
        )
        yield Problem(str(edit.ref), "spec.twoPerson", "lone-admin", message)


def _last_owner(actor: Actor, edit: Edit, groups: Sequence[LocalGroup]) -> Iterator[Problem]:
    if not isinstance(edit.document, TenantDocument):
        return
    before = _holders("owner", edit.previous.spec.members, groups)
    after = _holders("owner", edit.document.spec.members, groups)
    own_end = after.pop(actor.user_id, None)
    if not after and (own_end is None or own_end < before.get(actor.user_id, own_end)):
        message = (
            "This would leave the tenant without an owner. Make another active user an owner, "
            "before or with this change. A group counts once somebody is in it."
        )
        yield Problem(str(edit.ref), "spec.members", "last-owner", message)


def _holders(
    role: str, members: Sequence[Member | InstallationMember], groups: Sequence[LocalGroup]
) -> dict[UUID, datetime]:
    """Return the active people to whom these members give the role now, and until when."""
    local = {group.name: group.users for group in groups}
    at_provider = GroupMembership.objects.current().filter(is_local=False)
    holders: dict[UUID, datetime] = {}
    for member in members:
        end = member.ends_at or _NO_END
        if member.role != role or end <= clock.now():
            continue
        if member.group:
            places = at_provider.filter(group=member.group).values("user_id")
            who = Q(username__in=local.get(member.group, [])) | Q(id__in=places)
        else:
            who = Q(username=member.user)
        for user_id in User.objects.filter(who, is_active=True).values_list("id", flat=True):
            holders[user_id] = max(end, holders.get(user_id, end))
    return holders
