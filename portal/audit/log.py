"""Writes to the audit log. Its lock also puts all of the portal's changes in one order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

from django.db import transaction
from django.db.models import F, Q

from portal import clock
from portal.actors import Actor
from portal.audit import journal
from portal.audit.chain import FORMAT_VERSION, TIME_FORMAT, link
from portal.audit.entries import NOTHING
from portal.audit.entries import Entry as Entry
from portal.audit.models import AuditEvent, ChainHead, FailureCount
from portal.documents.canonical import canonical_json
from portal.documents.fields import Ref
from portal.documents.problems import InvalidDocuments
from portal.documents.screening import storable
from portal.records import Authority
from portal.refusals import Malformed, Refusal

ANONYMOUS_REPEATS = timedelta(minutes=1)
MAX_ANONYMOUS_EVENTS = 20


@contextmanager
def writing() -> Iterator[None]:
    """Open a transaction that holds the head of the chain, so that no other writer runs."""
    with transaction.atomic():
        ChainHead.objects.select_for_update().get()
        yield


def record(actor: Actor, entry: Entry) -> Authority:
    return Authority(entry.id, record_all(actor, [entry]))


def record_all(actor: Actor, entries: Iterable[Entry]) -> datetime:
    with transaction.atomic(savepoint=False):
        head = ChainHead.objects.select_for_update().get()
        now = clock.now()
        events = [_append(head, actor, entry, now) for entry in entries]
        if events:
            AuditEvent.objects.bulk_create(events, batch_size=1000)
            head.save()
            journal.announce(events)
    return now


def _append(head: ChainHead, actor: Actor, entry: Entry, time: datetime) -> AuditEvent:
    head.sequence += 1
    indexed = {
        "sequence": head.sequence,
        "actor_name": actor.name,
        "source_address": actor.source_address,
        "tenant": storable(entry.tenant),
        "action": entry.action,
        "outcome": entry.outcome,
        "object_kind": entry.subject.kind,
        "object_name": storable(entry.subject.name),
        "change_id": entry.change_id and str(entry.change_id),
    }
    body = canonical_json(
        indexed
        | {
            "format": FORMAT_VERSION,
            "id": str(entry.id),
            "time": time.strftime(TIME_FORMAT),
            "actor_id": str(actor.id or ""),
            "actor_type": actor.type,
            "token_id": actor.token_id,
            "request_id": actor.request_id,
            "reason": entry.reason,
            "before": entry.before,
            "after": entry.after,
            "detail": entry.detail,
        }
    )
    head.hash = link(head.hash, body)
    return AuditEvent(body=body, hash=head.hash, time=time, **indexed)


@contextmanager
def attempt(actor: Actor, action: str, subject: Ref = NOTHING) -> Iterator[Entry]:
    """Record a refusal raised in the block. Open it outside `writing`, to outlast the rollback.

    The block may fill in the entry as it learns what is being acted on.
    """
    entry = Entry(action, subject)
    try:
        yield entry
    except InvalidDocuments as error:
        refusal = Malformed.of(error)
        record_refusal(actor, entry, refusal)
        raise refusal from None
    except Refusal as refusal:
        record_refusal(actor, entry, refusal)
        raise


def record_refusal(actor: Actor, entry: Entry, refusal: Refusal) -> None:
    if not refusal.recorded:
        detail = entry.detail | refusal.for_the_record()
        refused = Entry(entry.action, entry.subject, "refused", refusal.code, detail=detail)
        refused.change_id = entry.change_id
        record(actor, refused)
        refusal.recorded = True


def record_anonymous_failure(actor: Actor, entry: Entry) -> None:
    """Record a stranger's failure, or only count it, so that strangers cannot fill the disk.

    Each minute, the first failure of an address, action and object is an event, up to a limit
    for all addresses together. `summarise_failures` records how many others there were.
    """
    source = {
        "action": entry.action,
        "object_name": storable(entry.subject.name),
        "source_address": actor.source_address,
    }
    if not _count_failure(source):  # A flood stops here, and so does not queue for the lock.
        with writing():
            summarise_failures()
            if _count_failure(source):
                return
            if FailureCount.objects.count() < MAX_ANONYMOUS_EVENTS:
                FailureCount.objects.create(since=record(actor, entry).time, **source)
            else:
                FailureCount.objects.create(since=clock.now(), action=entry.action, repeats=1)


def _count_is_over() -> Q:
    return Q(since__lte=clock.now() - ANONYMOUS_REPEATS) | clock.ahead("since")


def _count_failure(source: dict[str, str]) -> bool:
    current = FailureCount.objects.exclude(_count_is_over())
    others = {"action": source["action"], "source_address": None}
    return any(current.filter(**row).update(repeats=F("repeats") + 1) for row in (source, others))


def summarise_failures() -> None:
    """Once the oldest count is a minute old, turn the counts into one event for each action."""
    if not FailureCount.objects.filter(_count_is_over()).exists():
        return
    with writing():
        counts = list(FailureCount.objects.select_for_update().order_by("action", "since"))
        FailureCount.objects.all().delete()
        by_action = groupby((count for count in counts if count.repeats), attrgetter("action"))
        record_all(Actor("anonymous"), (_summary(list(group)) for _, group in by_action))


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
