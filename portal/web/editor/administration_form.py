"""The form of the Administration document."""

from dataclasses import replace

from portal.accounts.users import users_for
from portal.actors import INSTALLATION_ROLES, Actor
from portal.web.editor.controls import CHOICE, SWITCH, WORDS, Control, Rows, Section


def administration_sections(actor: Actor, name: Control) -> list[Section]:
    two_person = Control(
        "spec.twoPerson",
        "Two-person administration",
        SWITCH,
        help="Whatever widens access or weakens a rule then needs a second platform admin, "
        "and so does turning this off.",
    )
    member = [
        Control("user", "User", choices=list(users_for(actor).values_list("username", flat=True))),
        Control("group", "Or group"),
        Control("role", "Role", CHOICE, INSTALLATION_ROLES),
        Control("until", "Last day", blank="No end"),
    ]
    group = [Control("name", "Name"), Control("users", "Users", WORDS)]
    return [
        Section("Administration", [replace(name, fixed=True), two_person]),
        Section(
            "Installation roles",
            rows=[Rows("spec.members", "member", member)],
            help="These add to the roles that users were given directly.",
        ),
        Section(
            "Local groups",
            rows=[Rows("spec.groups", "group", group)],
            help="They count like the sign-on provider's groups, in members and approval rules.",
        ),
    ]
