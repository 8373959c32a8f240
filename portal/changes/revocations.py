"""What a change revokes or restores."""

from portal.changes.edits import Edit
from portal.changes.planning import Plan
from portal.documents.platform import BackendDocument
from portal.documents.platform.catalogue import RevokedKey
from portal.texts import some_of


def revocation_summary(plan: Plan) -> str:
    """Return "" for a change that does anything else."""
    if key := plan.workspace.proposal.revokes:
        return "" if plan.is_empty else f"Revoke the key {key.name}"
    if not all(map(_edits_only_revoked_keys, plan.edits)):
        return ""
    entries = [entry for edit in plan.edits for entry in new_entries(edit)]
    # Restoring a key in some environments adds an entry for the others.
    restored = {entry.key for entry in entries if entry.restored}
    revoked = {entry.key for entry in entries} - restored
    if bool(restored) == bool(revoked):
        return ""
    keys = restored or revoked
    return f"{'Restore' if restored else 'Revoke'} the key{'s' * (len(keys) > 1)} {some_of(keys)}"


def new_entries(edit: Edit) -> list[RevokedKey]:
    if not (edit.before and isinstance(edit.document, BackendDocument)):
        return []
    return [e for e in edit.document.spec.revoked_keys if e not in edit.previous.spec.revoked_keys]


def _edits_only_revoked_keys(edit: Edit) -> bool:
    if edit.ref.kind != "Backend" or edit.token or not (edit.before and edit.after):
        return False
    before, after = (
        d | {"spec": d["spec"] | {"revokedKeys": []}} for d in (edit.before, edit.after)
    )
    return before == after
