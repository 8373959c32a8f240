"""Records refusals so that nobody can fill the log with them, and no read waits for a writer.

Each minute, the first of a kind is an event, up to a limit. The others are counted in one event.
"""

from contextlib import suppress
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from django.db.models import F, Q

from portal import clock, locks
from portal.actors import Actor
from portal.audit import spool
from portal.audit.appending import append, lock_head
from portal.audit.chain import TIME_FORMAT
from portal.audit.entries import Entry
from portal.audit.models import FailureCount, RefusalCount
from portal.documents.canonical import digest_of
from portal.documents.screening import storable

PERIOD = timedelta(minutes=1)
MOST_OF_STRANGERS = 20  # Of all addresses together.
MOST_OF_A_CALLER = 60


def record(actor: Actor, entry: Entry, kind: spool.Kind = "caller") -> None:
    try:
        if kind == "stranger":  # A flood stops here, and so does not queue for the head.
            with locks.without_waiting():
                if _count_stranger(actor, entry):
                    return
        with locks.without_waiting(lock_head):
            _record(actor, entry, kind)
    except locks.Busy:
        spool.put(actor, entry, kind, drain=_drain)


def catch_up() -> None:
    """Record what was put aside, and the counts that are a minute old."""
    _drain()
    if any(model.objects.filter(_is_over()).exists() for model in (FailureCount, RefusalCount)):
        with locks.holding(locks.Scope(), lock_head):
            _summarise_strangers()
            _summarise_callers()


def _drain() -> None:
    with suppress(locks.Busy):
        for waiting in spool.batches():
            with locks.holding(locks.Scope(), lock_head):
                for refusal in waiting:
                    _record(*refusal)


def _record(actor: Actor, entry: Entry, kind: str) -> None:
    if kind == "reader":
        append([(actor, entry)])
    else:
        (_record_stranger if kind == "stranger" else _record_caller)(actor, entry)


def _is_over() -> Q:
    return Q(since__lte=clock.now() - PERIOD) | clock.ahead("since")


def _source(actor: Actor, entry: Entry) -> dict[str, str]:
    return {
        "action": entry.action,
        "object_name": storable(entry.subject.name),
        "source_address": actor.source_address,
    }


def _count_stranger(actor: Actor, entry: Entry) -> bool:
    current = FailureCount.objects.exclude(_is_over())
    rows = (_source(actor, entry), {"action": entry.action, "source_address": None})
    return any(current.filter(**row).update(repeats=F("repeats") + 1) for row in rows)


def _record_stranger(actor: Actor, entry: Entry) -> None:
    _summarise_strangers()
    if _count_stranger(actor, entry):
        return
    if FailureCount.objects.count() < MOST_OF_STRANGERS:
        FailureCount.objects.create(since=append([(actor, entry)]), **_source(actor, entry))
    else:
        FailureCount.objects.create(since=clock.now(), action=entry.action, repeats=1)


def _summarise_strangers() -> None:
    """Once the oldest count is a minute old, turn the counts into one event for each action."""
    if FailureCount.objects.filter(_is_over()).exists():
        counts = list(FailureCount.objects.select_for_update().order_by("action", "since"))
        FailureCount.objects.all().delete()
        by_action = groupby((count for count in counts if count.repeats), attrgetter("action"))
        append([(Actor("anonymous"), _summary(list(group))) for _, group in by_action])


def _summary(counts: list[FailureCount]) -> Entry:
    detail = {
        "count": sum(count.repeats for count in counts),
        "since": counts[0].since.strftime(TIME_FORMAT),
        "sources": [
            {"address": count.source_address, "object": count.object_name, "count": count.repeats}
            for count in counts
        ],
    }
    return Entry(counts[0].action, outcome="refused", reason="repeated", detail=detail)


def _record_caller(actor: Actor, entry: Entry) -> None:
    _summarise_callers()
    own = RefusalCount.objects.filter(caller=actor.name)
    detail = {name: value for name, value in entry.detail.items() if name != spool.OCCURRED_AT}
    what = [str(entry.subject), entry.reason, str(entry.change_id), detail]
    key = digest_of([actor.token_id, actor.source_address, entry.action, *what])
    if own.filter(key=key).update(repeats=F("repeats") + 1):
        return
    summary = Entry(entry.action, outcome="refused", reason="repeated")
    if is_recorded := own.count() < MOST_OF_A_CALLER:
        append([(actor, entry)])
        summary.subject, summary.change_id = entry.subject, entry.change_id
        summary.detail = {"event": str(entry.id), "code": entry.reason}
    elif own.filter(key=(key := digest_of(entry.action))).update(repeats=F("repeats") + 1):
        return
    event, repeats = spool.dumps(actor, summary), int(not is_recorded)
    own.create(since=clock.now(), caller=actor.name, key=key, event=event, repeats=repeats)


def _summarise_callers() -> None:
    if over := list(RefusalCount.objects.filter(_is_over()).order_by("id")[:1000]):
        summaries = []
        for count in (count for count in over if count.repeats):
            actor, entry = spool.loads(count.event)
            entry.detail |= {"count": count.repeats, "since": count.since.strftime(TIME_FORMAT)}
            summaries.append((actor, entry))
        append(summaries)
        RefusalCount.objects.filter(id__in=[count.id for count in over]).delete()
