"""A tenant's members as its page lists them: with who holds the role now, or why nobody does."""

from collections import defaultdict

from django import template

from portal import clock
from portal.documents.canonical import Json
from portal.documents.platform import Member
from portal.tenants.models import Tenant
from portal.texts import some_of

register = template.Library()


@register.simple_tag
def members_of(tenant: Tenant) -> list[Json]:
    holders: dict[str, set[str]] = defaultdict(set)
    for group, name in tenant.memberships.current().values_list("group", "user__username"):
        holders[group].add(name)
    return [
        member.normalised() | {"note": _note(member, holders[member.group or ""])}
        for member in tenant.parsed.spec.members
    ]


def _note(member: Member, holders: set[str]) -> str:
    if member.ends_at and member.ends_at <= clock.now():
        return f"ended after {member.until}"
    notes = [f"through {member.until}"] if member.until else []
    if member.group:
        notes.append(some_of(holders, 20) or "nobody now; a provider's group fills at sign-in")
    elif member.user not in holders:
        notes.append("deactivated")
    return " · ".join(notes)
