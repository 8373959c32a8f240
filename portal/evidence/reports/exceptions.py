"""What went around the rules or is not as they want it, with what has been done about it since."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter

from django.db.models import Q

from portal.audit.models import AuditEvent
from portal.evidence.periods import stamp
from portal.evidence.reports.authorities import behind_changes
from portal.evidence.reports.base import Report, Selection, in_batches
from portal.inventory.findings import Assessor
from portal.inventory.models import UnmanagedSecret, UnmanagedStore
from portal.inventory.queries import secrets_for, stores_for
from portal.manifests.canonical import Json
from portal.mappings.models import Delivery
from portal.mappings.queries import as_shown
from portal.mappings.states import State

_KINDS = {
    "change.break-glass": "break-glass",
    "change.weaken": "weakened-rule",
    "access.weaken": "weakened-rule",
    "delivery.drift": "drift",
    "delivery.hold": "drift",
    "held-object.find": "unmanaged-object",
    "audit.broken": "broken-log",
}
_FOLLOW_UPS = {
    "change.review-break-glass": "reviewed",
    "delivery.restore": "restored",
    "delivery.remove": "removed",
    "delivery.release": "released",
    "held-object.remove": "removed",
    "held-object.release": "no longer held",
}


def _rows(selection: Selection) -> Iterator[Json]:
    sources = (_from_events(selection), _removals(selection), *_unmanaged(selection))
    kind = selection.filters.get("kind")
    newest_first = heapq.merge(*sources, key=itemgetter("time"), reverse=True)
    return (row for row in newest_first if kind in (None, row["kind"]))


def _row(kind: str, time: datetime, **columns: object) -> Json:
    return dict.fromkeys(REPORT.columns) | {"kind": kind, "time": stamp(time)} | columns


def _matter(event: AuditEvent) -> tuple[str, object]:
    """Return what an exception and its follow-up have in common."""
    detail, area = event.content["detail"], event.action.partition(".")[0]
    if area == "held-object":
        return area, (detail.get("cluster"), detail.get("uid"))
    return area, detail.get("delivery") if area == "delivery" else event.change_id


def _from_events(selection: Selection) -> Iterator[Json]:
    events = AuditEvent.objects.filter(
        selection.within("tenant"), action__in=[*_KINDS, *_FOLLOW_UPS]
    )
    period, follow_ups = selection.period, {}
    # Backwards, so that an exception finds the first follow-up after it.
    for event in events.order_by("-sequence").iterator():
        if event.time < period.start:
            return
        if event.outcome != "success":
            continue
        if done := _FOLLOW_UPS.get(event.action):
            by = f" by {event.actor_name}" if event.content["actor_type"] != "system" else ""
            follow_ups[_matter(event)] = done + by, stamp(event.time)
        elif event.time <= period.end:
            row = _of_event(event)
            if row["kind"] not in ("weakened-rule", "broken-log"):
                follow_up, time = follow_ups.get(_matter(event), ("open", None))
                row |= {"follow_up": follow_up, "followed_up_at": time}
            yield row


def _of_event(event: AuditEvent) -> Json:
    detail = event.content["detail"]
    return _row(
        _KINDS[event.action],
        event.time,
        who=", ".join(detail.get("managers", ())) if "finding" in detail else event.actor_name,
        tenant=event.tenant or None,
        object=f"{event.object_kind} {event.object_name}",
        cluster=detail.get("cluster"),
        namespace=detail.get("namespace"),
        what=" ".join(detail.get("flags", ())) or detail.get("finding") or event.content["reason"],
        change_id=event.content["change_id"],
        event_sequence=event.sequence,
    )


def _removals(selection: Selection) -> Iterator[Json]:
    """Those that their cluster had not confirmed when the period ended."""
    end = selection.period.end
    unfinished = Delivery.objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=end),
        selection.within("tenant__name"),
        removal__created_at__lte=end,
    )
    rows = as_shown(unfinished, Q(state=State.REMOVED.value)).order_by("-removal__created_at", "id")
    columns = ("tenant__name", "mapping__name", "cluster__name", "namespace", "secret_name")
    dates = ("removal__created_at", "removal__change_id", "ended_at", "shown_state", "shown_cause")
    for batch in in_batches(rows.values_list(*columns, *dates).iterator()):
        granters = behind_changes(row[6] for row in batch)
        for tenant, mapping, cluster, namespace, secret, time, change_id, ended, *now in batch:
            yield _row(
                "unfinished-removal",
                time,
                who=granters[change_id].name,
                tenant=tenant,
                object=f"Mapping {mapping}",
                cluster=cluster,
                namespace=namespace,
                what=f"The cluster had not confirmed the end of the delivery to {secret}.",
                follow_up="ended" if ended else f"open ({': '.join(filter(None, now))})",
                followed_up_at=stamp(ended),
                change_id=str(change_id),
            )


def _unmanaged(selection: Selection) -> Iterator[Iterator[Json]]:
    assessor, tenants = Assessor(), selection.tenants

    def as_row(found: UnmanagedSecret | UnmanagedStore) -> Json:
        kind = found.kind if isinstance(found, UnmanagedStore) else "ExternalSecret"
        return _row(
            "unmanaged-object",
            found.first_seen_at,
            who=found.tracked_by,
            tenant=assessor.owner(found) or None,
            object=f"{kind} {found.name}",
            cluster=found.cluster.name,
            namespace=found.namespace,
            what="The portal does not manage this object.",
            follow_up=found.ending or "open",
            followed_up_at=stamp(found.ended_at),
        )

    for visible in (secrets_for, stores_for):
        objects = visible(selection.actor, ended_too=True)
        present = objects.filter(selection.period.overlaps("first_seen_at", "ended_at"))
        rows = map(as_row, present.order_by("-first_seen_at", "id").iterator())
        yield (row for row in rows if tenants is None or row["tenant"] in tenants)


REPORT = Report(
    "exceptions",
    "Exceptions",
    "Break-glass, weakened rules, drift, unmanaged objects and unfinished removals.",
    (
        *("time", "kind", "who", "tenant", "object", "cluster", "namespace", "what", "follow_up"),
        *("followed_up_at", "change_id", "event_sequence"),
    ),
    {"kind": (*dict.fromkeys(_KINDS.values()), "unfinished-removal")},
    _rows,
)
