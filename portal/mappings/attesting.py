"""A person's word that a retained copy is gone, which the portal cannot see for itself."""

from portal.actors import Actor
from portal.audit import log
from portal.documents.screening import storable
from portal.mappings import contents
from portal.mappings.models import Fate
from portal.mappings.operations import where
from portal.mappings.queries import delivery_for
from portal.records import update_rows
from portal.refusals import Conflict, Forbidden
from portal.tenants.access import with_current_roles
from portal.texts import accepted_text


def may_attest(actor: Actor, tenant: str) -> bool:
    return actor.type == "person" and (actor.is_platform_admin or actor.holds("editor", tenant))


def require_attester(actor: Actor, tenant: str) -> None:
    if not may_attest(actor, tenant):
        raise Forbidden("A person attests this: an editor of the tenant, or a platform admin.")


def attest_gone(actor: Actor, delivery_id: int, secret_name: str = "", *, reason: str) -> None:
    """End the copies that a delivery has left in one Secret, by default its last one."""
    with log.attempt(actor, "delivery.attest-gone") as entry, log.writing():
        actor = with_current_roles(actor)
        delivery = delivery_for(actor, delivery_id)
        entry.subject, entry.detail = delivery.mapping.ref, where(delivery, delivery.cluster)
        require_attester(actor, delivery.tenant.name)
        entry.reason = accepted_text(reason, "reason", required=True)
        name = storable(secret_name) or delivery.secret_name
        copies = list(delivery.contents.filter(secret_name=name, retained_copy=True))
        if not copies:
            raise Conflict("This delivery has no retained copy in that Secret.", code="no-copy")
        entry.detail["secret_name"] = name
        time = log.record(actor, entry).time
        for row in copies:
            contents.close(row, Fate.ATTESTED, time)
            row.attested_by = actor.name
        update_rows(copies, contents.ENDING_FIELDS)
