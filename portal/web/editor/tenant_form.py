"""The form of a tenant."""

from portal.accounts.users import users_for
from portal.actors import TENANT_ROLES, Actor
from portal.fleet.queries import backends_for
from portal.web.editor.common_controls import DESCRIPTION, environment_choice
from portal.web.editor.controls import (
    CHOICE,
    SWITCH,
    WORDS,
    Control,
    Rows,
    Section,
)


def tenant_sections(actor: Actor, name: Control) -> list[Section]:
    known = users_for(actor).values_list("username", flat=True) if actor.reads_everything else ()
    member = [
        Control("user", "User", choices=list(known)),
        Control("group", "Or group"),
        Control("role", "Role", CHOICE, TENANT_ROLES),
        Control("until", "Last day", blank="YYYY-MM-DD, or no end"),
    ]
    members = Section(
        "Members",
        rows=[Rows("spec.members", "member", member)],
        help="Name a user or a group. A viewer reads, an editor proposes, an approver also "
        "approves, and an owner also manages members.",
    )
    if not actor.is_platform_admin:
        return [members]
    namespaces = [
        environment_choice(actor, "environment"),
        Control("names", "Namespaces", WORDS, blank="team, team-*"),
    ]
    keys = [
        Control("name", "Backend", CHOICE, [backend.name for backend in backends_for(actor)]),
        Control("prefixes", "Key prefixes", WORDS, blank="team/${environment}/"),
        Control("keys", "Exact keys", WORDS),
        Control("environments", "Environments", WORDS, blank="All"),
        Control("shared", "Shared", SWITCH),
        Control("allowFind", "Allow find", SWITCH),
    ]
    return [
        Section("Tenant", [name, DESCRIPTION]),
        members,
        Section(
            "Namespace grants",
            rows=[Rows("spec.namespaces", "namespace grant", namespaces)],
            help="Names, or prefixes with one trailing *, separated by commas.",
        ),
        Section(
            "Backend grants",
            rows=[Rows("spec.backends", "backend grant", keys)],
            help="Put ${environment} in a prefix to keep production keys out of other clusters. "
            "The prefix * grants the whole store.",
        ),
    ]
