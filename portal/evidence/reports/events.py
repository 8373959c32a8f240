"""The event log. Even a filtered one reads the whole chain, and filters the hashed text itself,
so that nobody can keep an event out of it by editing an index column."""

import json
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat

from portal.audit.models import AuditEvent
from portal.audit.namesakes import of_former_tenants
from portal.audit.queries import visible_events
from portal.documents.canonical import Json
from portal.evidence.live_chain import Stored
from portal.evidence.periods import stamp
from portal.evidence.proof.writing import JsonLines, Prove, proven_object
from portal.evidence.reports.base import Report, Selection
from portal.short_ids import ids_starting_with

_NAMES = ("actor_name", "action", "object_kind", "object_name")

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
        **dict.fromkeys((*_NAMES, "change_id"), ()),
        "outcome": ("success", "refused"),
    },
    rows=None,
    formats=("jsonl", "csv", "ocsf"),
)


def is_whole(selection: Selection) -> bool:
    return selection.tenants is None and not selection.filters.keys() - {"time_zone", "match"}


def newest_first(selection: Selection) -> QuerySet[AuditEvent]:
    """For the page, which goes by the index columns."""
    filters, period = selection.filters, selection.period
    events = visible_events(selection.actor).filter(
        selection.within("tenant"), selection.equal(outcome="outcome")
    )
    names = {name: filters[name] for name in _NAMES if name in filters}
    if selection.is_partial:
        # The list names an object as tenant/name.
        path = Concat("tenant", Value("/"), "object_name", output_field=TextField())
        events = events.alias(path=path)
        names = {f"{'path' if n == 'object_name' else n}__icontains": v for n, v in names.items()}
    events = events.filter(**names)
    if "change_id" in filters:
        events = events.filter(change_id__range=ids_starting_with(filters["change_id"]))
    if "from" in filters or "to" in filters:
        events = events.filter(time__range=(period.start, period.end))
    return events.order_by("-sequence")


def event_rows(selection: Selection, events: Iterable[Stored]) -> Iterator[Json]:
    tenants, everything = selection.tenants, is_whole(selection)
    start, end = str(stamp(selection.period.start)), str(stamp(selection.period.end))
    wanted = {name: value for name, value in selection.filters.items() if name in REPORT.filters}
    former = _of_former_tenants(selection)
    for event in events:
        content = event.content
        if everything or (
            content
            and start <= content["time"] <= end
            and (tenants is None or content["tenant"] in tenants)
            and event.sequence not in former
            and all(_has(content, *pair, partly=selection.is_partial) for pair in wanted.items())
        ):
            yield as_row(event)


def _of_former_tenants(selection: Selection) -> set[int]:
    if selection.actor.reads_everything:
        return set()
    former = AuditEvent.objects.filter(of_former_tenants(selection.tenants or []))
    return set(former.values_list("sequence", flat=True))


def _has(content: Json, name: str, value: str, *, partly: bool) -> bool:
    text = str(content.get(name) or "")
    if name == "change_id":
        return text.replace("-", "").startswith(value.replace("-", "").lower())
    if not partly or name not in _NAMES:
        return text == value
    if name == "object_name":
        text = f"{content['tenant']}/{text}"
    return value.lower() in text.lower()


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
