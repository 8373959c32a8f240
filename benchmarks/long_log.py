"""Fills the embedded database with a valid audit chain, far faster than the portal writes one."""

import uuid
from collections.abc import Iterator

from django.db import connection

from portal.actors import Actor
from portal.audit import log
from portal.audit.chain import link
from portal.audit.models import AuditEvent, ChainHead
from portal.documents.fields import Ref
from tests.support.documents import mapping

_COLUMNS = (
    *("sequence", "body", "hash", "tenant", "object_name", "change_id"),
    *("time", "actor_name", "source_address", "action", "outcome", "object_kind"),
)
_CHANGE = uuid.UUID(int=1)


def _pattern(entry: log.Entry) -> tuple[str, tuple[object, ...]]:
    """Record a real event. Return its text with gaps to fill, and the columns that stay."""
    log.record(Actor("system", name="worker"), entry)
    event = AuditEvent.objects.latest("sequence")
    text = event.body.replace("%", "%%")
    for value, gap in {
        f'"sequence":{event.sequence}': '"sequence":%(sequence)d',
        str(entry.id): "%(id)s",
        str(_CHANGE): "%(change)s",
        entry.subject.name: "%(name)s",
        entry.subject.tenant: "%(tenant)s",
    }.items():
        text = text.replace(value, gap)
    time = connection.ops.adapt_datetimefield_value(event.time)
    return text, (time, *(getattr(event, column) for column in _COLUMNS[7:]))


def fill(size: int) -> None:
    """Of ten events, one holds a mapping twice and nine are writes to clusters."""
    ref = Ref("Mapping", "db-sample", "team-sample")
    document = mapping(ref.name, ref.tenant)
    update = _pattern(
        log.Entry("mapping.update", ref, before=document, after=document, change_id=_CHANGE)
    )
    detail = {"delivery": 12345, "cluster": "prod-1", "namespace": ref.tenant, "name": ref.name}
    detail |= {"secret_name": ref.name, "revision": 2, "digest": "0" * 64, "uid": str(uuid.uuid4())}
    write = _pattern(log.Entry("delivery.write", ref, detail=detail, change_id=_CHANGE))
    head = ChainHead.objects.get()

    def rows() -> Iterator[tuple[object, ...]]:
        for first in range(head.sequence + 1, size + 1, 10):
            change, name, tenant = uuid.uuid4(), f"db-{first % 997}", f"team-{first % 19}"
            gaps = {"change": str(change), "name": name, "tenant": tenant}
            for sequence in range(first, min(first + 10, size + 1)):
                text, fixed = update if sequence == first else write
                event_id = f"00000000-0000-4000-8000-{sequence:012x}"
                body = text % (gaps | {"sequence": sequence, "id": event_id})
                head.sequence, head.hash = sequence, link(head.hash, body)
                yield (sequence, body, head.hash, tenant, name, change.hex, *fixed)

    database = connection.connection
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    table, marks = AuditEvent._meta.db_table, ", ".join("?" * len(_COLUMNS))
    # Indexes and triggers cost less when they are made afterwards.
    query = "SELECT type, name, sql FROM sqlite_schema WHERE tbl_name = ? AND type != 'table'"
    later = [found for found in database.execute(query, [table]) if found[2]]
    with log.writing():
        for kind, name, _ in later:
            database.execute(f"DROP {kind} {name}")
        insert = f"INSERT INTO {table} ({', '.join(_COLUMNS)}) VALUES ({marks})"  # noqa: S608
        database.executemany(insert, rows())
        for _, _, creation in later:
            database.execute(creation)
        head.save()
    database.executescript("PRAGMA journal_mode = WAL")
