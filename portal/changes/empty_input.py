"""The answer to an input that lists no document, such as the export of a new tenant."""

from portal.actors import Actor
from portal.audit import log
from portal.changes.models import Change
from portal.documents.canonical import digest_of
from portal.documents.problems import Problem
from portal.policy.requirements import Requirement
from portal.refusals import Invalid
from portal.tenants.access import tenant_named


def apply_nothing(actor: Actor, *, prune: str = "", dry_run: bool = False) -> Change:
    """The file does not say whose it is, so it never prunes: it may be another tenant's."""
    with log.attempt(actor, "change.plan" if dry_run else "change.propose"):
        tenant = None
        if prune:
            actor.require("editor", prune)
            tenant = tenant_named(actor, prune)
            if tenant.mappings.filter(removed_at=None).exists():
                message = (
                    f"The input lists no mapping, and a prune would remove all of {prune}'s. "
                    "Remove a tenant's last mapping by its name."
                )
                raise Invalid(problems=[Problem("", "", "empty", message)], code="empty")
        return Change(
            tenant=tenant,
            author_id=actor.id,
            author_name=actor.name,
            state=Change.State.UNCHANGED,
            summary="No change",
            digest=digest_of({}),
            rule=Requirement().as_json(),
            plan={"documents": [], "unchanged": 0, "deliveries": [], "secret": ""},
        )
