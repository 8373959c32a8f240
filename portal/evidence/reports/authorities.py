"""Who stands behind a dated row: the people of a change, or the actor of an event."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from portal.audit.models import AuditEvent
from portal.changes.models import Change
from portal.records import Dated


class Granter(NamedTuple):
    name: str
    approvers: list[str]
    change_id: str | None = None
    sequence: int | None = None
    broke_glass: str | None = None


UNKNOWN = Granter("", [])


def behind_changes(ids: Iterable[UUID]) -> defaultdict[UUID, Granter]:
    """Approvers are those whose approval counted at the commit."""
    wanted = set(ids)
    found: defaultdict[UUID, Granter] = defaultdict(lambda: UNKNOWN)
    for change_id, author in Change.objects.filter(id__in=wanted).values_list("id", "author_name"):
        found[change_id] = Granter(author, [], str(change_id))
    decisions = AuditEvent.objects.filter(
        object_name__in=[str(change_id) for change_id in wanted],
        action__in=["change.commit", "change.break-glass"],
    )
    for event in decisions:
        if event.outcome != "success" or not event.change_id or event.change_id not in found:
            continue
        if event.action == "change.commit":
            found[event.change_id].approvers.extend(event.content["detail"].get("approvers", ()))
        else:
            found[event.change_id] = found[event.change_id]._replace(broke_glass=event.actor_name)
    return found


def behind_rows(rows: list[Dated]) -> defaultdict[UUID, Granter]:
    """Keyed by `authorised_by`. An event's id has no index, but it shares its row's time."""
    found = behind_changes(row.authorised_by for row in rows)
    times = {row.valid_from for row in rows if row.authorised_by not in found}
    for event in AuditEvent.objects.filter(time__in=times or [rows[0].valid_from]):
        name = "the identity provider" if event.action == "session.sign-in" else event.actor_name
        found[UUID(event.content["id"])] = Granter(name, [], sequence=event.sequence)
    return found
