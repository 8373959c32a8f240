import uuid
from collections.abc import Mapping

from django.db.models import QuerySet

from portal.actors import Actor
from portal.audit import log
from portal.audit.models import AuditEvent
from portal.audit.namesakes import of_former_tenants
from portal.documents.fields import Ref
from portal.documents.problems import Problem
from portal.documents.screening import storable
from portal.refusals import Forbidden, Malformed

FILTERS = ("tenant", "action", "actor_name", "outcome", "object_kind", "object_name", "change_id")


def may_read_log(actor: Actor) -> bool:
    return actor.reads_everything or bool(actor.tenants_where("owner"))


def require_log_reader(actor: Actor) -> None:
    if not may_read_log(actor):
        raise Forbidden("The audit log is for auditors, platform admins and tenant owners.")


def visible_events(actor: Actor) -> QuerySet[AuditEvent]:
    """For callers that record the reading themselves."""
    if actor.reads_everything:
        return AuditEvent.objects.all()
    owned = actor.tenants_where("owner")
    return AuditEvent.objects.filter(tenant__in=owned).exclude(of_former_tenants(owned))


def _require_uuid(change_id: str) -> None:
    try:
        uuid.UUID(change_id)
    except ValueError:
        problem = Problem("", "change_id", "invalid-value", "Give the whole id of a change.")
        raise Malformed(problems=[problem]) from None


def read_events(actor: Actor, filters: Mapping[str, object]) -> QuerySet[AuditEvent]:
    """Return events, newest first, whose columns equal the filters. The reading is recorded."""
    with log.attempt(actor, "audit.read", Ref("AuditLog", "events")) as entry:
        require_log_reader(actor)
        wanted = {name: storable(str(filters[name])) for name in FILTERS if filters.get(name)}
        if "change_id" in wanted:
            _require_uuid(wanted["change_id"])
        entry.detail = {"filtered_by": sorted(wanted)}
        log.record_reading(actor, entry)
    return visible_events(actor).filter(**wanted).order_by("-sequence")
