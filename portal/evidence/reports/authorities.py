"""Who stands behind a dated row: the people of a change, or the actor of an event."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from portal.actors import Actor
from portal.audit.models import AuditEvent
from portal.changes.models import Change
from portal.records import Dated


class Granter(NamedTuple):
    name: str
    approvers: list[str]
    change_id: str | None = None
    sequence: int | None = None
    broke_glass: str | None = None
    issuer: str | None = None
    tenant: str | None = None


UNKNOWN = Granter("", [])


def behind_changes(ids: Iterable[UUID]) -> defaultdict[UUID, Granter]:
    """Approvers are those whose approval counted at the commit."""
    found: defaultdict[UUID, Granter] = defaultdict(lambda: UNKNOWN)
    people = ("author_name", "approved_by", "break_glass_by", "issuer__username")
    changes = Change.objects.filter(id__in=set(ids)).values_list("id", "tenant__name", *people)
    for change_id, tenant, author, approvers, broke_glass, issuer in changes:
        found[change_id] = Granter(
            author, approvers, str(change_id), None, broke_glass or None, issuer, tenant
        )
    return found


def name_for(actor: Actor, granter: Granter) -> str:
    """By freeing a name, one tenant's change can start another tenant's delivery."""
    return granter.name if not granter.tenant or actor.sees(granter.tenant) else "another tenant"


def behind_rows(rows: list[Dated]) -> defaultdict[UUID, Granter]:
    """Keyed by `authorised_by`. An event's id has no index, but it shares its row's time."""
    found = behind_changes(row.authorised_by for row in rows)
    times = {row.valid_from for row in rows if row.authorised_by not in found}
    for event in AuditEvent.objects.filter(time__in=times or [rows[0].valid_from]):
        name = "the identity provider" if event.action == "session.sign-in" else event.actor_name
        found[UUID(event.content["id"])] = Granter(name, [], sequence=event.sequence)
    return found
