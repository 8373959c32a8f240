"""The event log. Even a filtered one reads the whole chain, and filters the hashed text itself,
so that nobody can keep an event out of it by editing an index column."""

import json
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from portal.audit.models import AuditEvent
from portal.evidence.live_chain import Stored
from portal.evidence.periods import stamp
from portal.evidence.proof.writing import JsonLines, Prove, proven_object
from portal.evidence.reports.base import Report, Selection
from portal.manifests.canonical import Json

REPORT = Report(
    "events",
    "Events",
    "Every change, refusal, sign-in and reading.",
    (
        *("sequence", "id", "time", "actor_id", "actor_name", "actor_type", "token_id"),
        *("source_address", "tenant", "action", "object_kind", "object_name", "outcome", "reason"),
        *("before", "after", "detail", "request_id", "change_id", "hash"),
    ),
    {
        **dict.fromkeys(("actor_name", "action", "object_kind", "object_name", "change_id"), ()),
        "outcome": ("success", "refused"),
    },
    rows=None,
    formats=("jsonl", "csv", "ocsf"),
)


def is_whole(selection: Selection) -> bool:
    return selection.tenants is None and not selection.filters.keys() - {"time_zone"}


def newest_first(selection: Selection) -> QuerySet[AuditEvent]:
    """For the page, which goes by the index columns."""
    filters, period = selection.filters, selection.period
    events = AuditEvent.objects.filter(
        selection.within("tenant"), **{n: filters[n] for n in REPORT.filters if n in filters}
    )
    if "from" in filters or "to" in filters:
        events = events.filter(time__range=(period.start, period.end))
    return events.order_by("-sequence")


def event_rows(selection: Selection, events: Iterable[Stored]) -> Iterator[Json]:
    wanted = [(name, value) for name, value in selection.filters.items() if name in REPORT.filters]
    tenants, everything = selection.tenants, is_whole(selection)
    start, end = str(stamp(selection.period.start)), str(stamp(selection.period.end))
    for event in events:
        content = event.content
        if everything or (
            content
            and start <= content["time"] <= end
            and (tenants is None or content["tenant"] in tenants)
            and all(content.get(name) == value for name, value in wanted)
        ):
            yield as_row(event)


def as_row(event: Stored) -> Json:
    if event.content:
        return event.content | {"hash": event.hash, "text": event.body}
    return dict.fromkeys(REPORT.columns, "") | {
        "sequence": event.sequence,
        "time": stamp(event.time),
        "action": "unreadable",
        "detail": {"stored": event.body},
        "hash": event.hash,
    }


class EventLines(JsonLines):
    """Keeps each event's text as it was hashed, so that anybody can follow the chain."""

    def line(self, row: Json, prove: Prove) -> str:
        if "text" not in row:
            return super().line(row, prove)
        return proven_object(f'{row["text"][:-1]},"hash":{json.dumps(row["hash"])}}}', prove)
