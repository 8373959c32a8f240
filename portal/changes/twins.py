"""Finds the change that waits already, so that proposing twice makes no second one."""

from portal.changes.models import Change
from portal.changes.planning import Plan
from portal.documents.canonical import digest_of
from portal.fleet import credentials
from portal.fleet.models import Credential


def waiting_twin(change: Change, plan: Plan) -> Change | None:
    waiting = Change.objects.filter(state=Change.State.PENDING)
    waiting = waiting.exclude(expires_at__lte=change.created_at)
    if change.tenant:
        # An admin's change to the same Tenant document is not its owner's to read.
        waiting = waiting.filter(tenant=change.tenant)
    if not change.credentials:
        return waiting.filter(digest=change.digest).first()
    others = waiting.filter(tenant=None).defer("plan", "warnings")
    return next((other for other in others if _differs_only_in_row_ids(other, plan)), None)


def _differs_only_in_row_ids(other: Change, plan: Plan) -> bool:
    """Each submitted credential gets a row with a random id, which the digest covers."""
    tokens = {edit.credential_key: edit.token for edit in plan.edits if edit.token}
    rows = other.credentials
    if rows.keys() != tokens.keys():
        return False
    return digest_of(plan.content | {"credentials": rows}) == other.digest and all(
        credentials.matches(Credential.objects.filter(id=rows[key]).first(), token)
        for key, token in tokens.items()
    )
