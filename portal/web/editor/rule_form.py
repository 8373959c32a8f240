"""The controls of an approval rule, which environments and tenants both have."""

from portal.actors import Actor
from portal.web.editor.common_controls import environment_choice
from portal.web.editor.controls import CHOICE, NAMES, SWITCH, Control, Rows, Section


def rule_controls(prefix: str = "") -> list[Control]:
    return [
        Control(f"{prefix}approvals", "Approvals needed", CHOICE, [str(n) for n in range(11)]),
        Control(f"{prefix}requiredGroups", "One from each group", NAMES, blank="No groups"),
        Control(f"{prefix}expiresAfter", "Expires after", blank="Never, or such as 72h"),
        Control(f"{prefix}requireReason", "Needs a reason", SWITCH),
        Control(f"{prefix}requireTicket", "Needs a ticket", SWITCH),
    ]


def tenant_rules_section(actor: Actor) -> Section:
    controls = [environment_choice(actor, "environment"), *rule_controls()]
    return Section(
        "Stricter approval rules",
        rows=[Rows("spec.approvalRules", "rule", controls)],
        help="These apply as well as the environment's own rule.",
        folded=True,
    )
