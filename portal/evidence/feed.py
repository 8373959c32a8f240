"""Events in order, for a collector that pulls.

A sequence is given out under a lock that lasts until its commit, so no event can appear behind
one that has been read. A cursor also names a hash, and so notices a log that was restored.
"""

import re
from dataclasses import dataclass

from portal.actors import Actor
from portal.audit import log
from portal.audit.chain import GENESIS
from portal.audit.models import AuditEvent, ChainHead
from portal.audit.queries import require_log_reader, visible_events
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.evidence.ocsf import to_ocsf
from portal.evidence.proof import checkpoints
from portal.refusals import Conflict, Malformed

_FEED = Ref("AuditLog", "feed")
_CURSOR = re.compile(r"([0-9]{1,18})(?:-([0-9a-f]{16}))?")


@dataclass(frozen=True)
class Batch:
    events: list[Json]
    cursor: str
    more: bool


def read_feed(actor: Actor, after: str, limit: int, form: str = "json") -> Batch:
    with log.attempt(actor, "audit.read", _FEED) as entry:
        require_log_reader(actor)
        start, head = _position(after), ChainHead.objects.get()
        unread = visible_events(actor).filter(sequence__gt=start, sequence__lte=head.sequence)
        found = list(unread.order_by("sequence")[: limit + 1])
        events, more = found[:limit], len(found) > limit
        if any(map(_is_news, events)):
            entry.detail = {"first": events[0].sequence, "last": events[-1].sequence}
            log.record_reading(actor, entry)
    last = events[-1] if more else head
    rows = [event.content | {"hash": event.hash} for event in events]
    records = [to_ocsf(row) for row in rows] if form == "ocsf" else rows
    return Batch(records, f"{last.sequence}-{last.hash[:16]}", more)


def _is_news(event: AuditEvent) -> bool:
    """A reading of nothing but what readings cause is not recorded, or polling would never end."""
    is_reading = (event.action, event.object_name) == ("audit.read", _FEED.name)
    return not is_reading and event.action != checkpoints.ACTION


def _position(cursor: str) -> int:
    if not (match := _CURSOR.fullmatch(cursor)):
        raise Malformed.value("after", "Give the cursor of the last answer, or a sequence number.")
    sequence, known = int(match[1]), match[2] or ""
    hashes = AuditEvent.objects.filter(sequence=sequence).values_list("hash", flat=True)
    stored = hashes.first() if sequence else GENESIS
    if stored is None or not stored.startswith(known):
        raise Conflict(
            f"The log does not have event {sequence} as you read it. It was restored from a "
            "backup, or rewritten. Find out which, then give an earlier sequence number.",
            code="cursor-lost",
        )
    return sequence
