"""What a change may do with the Secrets of the deliveries that it ends: hold, keep or remove."""

from typing import Protocol

from portal.changes.edits import KEEP, REMOVE
from portal.changes.models import Change
from portal.refusals import Invalid

HOLD = ""


class Submit(Protocol):
    def __call__(
        self, *, secret: str, reason: str = "", ticket: str = "", dry_run: bool = False
    ) -> Change: ...


def is_of_platform(change: Change) -> bool:
    return not any(document["kind"] == "Mapping" for document in change.documents)


def choices_for(widest: Change, submit: Submit) -> list[str]:
    """Return them with the safest first. `widest` is the dry run that removes Secrets."""
    if any(warning["code"] == "renames-secret" for warning in widest.warnings):
        try:
            submit(secret=KEEP, dry_run=True)
        except Invalid:
            return [REMOVE]
    ends = any(entry["action"] == "end" for entry in widest.plan["deliveries"])
    if not ends and not any(ref["kind"] == "HeldObject" for ref in widest.removals):
        return []
    is_side_effect = is_of_platform(widest) and not widest.removals
    return [HOLD, KEEP, REMOVE] if is_side_effect else [KEEP, REMOVE]
