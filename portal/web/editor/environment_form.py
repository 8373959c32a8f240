"""The form of an environment."""

from portal.actors import Actor
from portal.web.editor.common_controls import DESCRIPTION
from portal.web.editor.controls import SWITCH, WORDS, Control, Section
from portal.web.editor.rule_form import rule_controls


def environment_sections(actor: Actor, name: Control) -> list[Section]:
    encryption = Control(
        "spec.requireEncryption",
        "Needs encrypted Secrets",
        SWITCH,
        help="Nothing new is written to a cluster that is not known to encrypt Secrets in etcd.",
    )
    break_glass = Control(
        "spec.breakGlass",
        "Break-glass",
        WORDS,
        blank="Nobody",
        help="Users who may commit without the approvals in an emergency.",
    )
    return [
        Section("Environment", [name, DESCRIPTION, encryption]),
        Section(
            "Approval rule",
            [*rule_controls("spec."), break_glass],
            help="For each change to a mapping that reaches this environment. "
            "Nobody approves their own.",
        ),
    ]
