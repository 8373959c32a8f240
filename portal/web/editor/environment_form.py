"""The form of an environment."""

from portal.actors import Actor
from portal.web.editor.common_controls import DESCRIPTION
from portal.web.editor.controls import (
    CHOICE,
    Control,
    Section,
)


def environment_sections(actor: Actor, name: Control) -> list[Section]:
    approvals = Control(
        "spec.approvals",
        "Approvals needed",
        CHOICE,
        [str(count) for count in range(11)],
        help="For each change to a mapping that reaches this environment. Never its author's.",
    )
    return [Section("Environment", [name, approvals, DESCRIPTION])]
