import hashlib
import uuid
from datetime import UTC, datetime

import pytest

from portal.actors import Actor
from portal.audit import log
from portal.audit.chain import GENESIS, first_break, link
from portal.audit.models import AuditEvent, ChainHead
from portal.audit.queries import read_events
from portal.documents.fields import Ref
from portal.refusals import Conflict, Forbidden, Malformed

SYSTEM = Actor.system("tests")
# A released format. If this test fails, no existing export verifies any more.
FIRST_EVENT = (
    '{"action":"mapping.update","actor_id":"00000000-0000-0000-0000-000000000001",'
    '"actor_name":"editor","actor_type":"person","after":{"a":2,"b":null},"before":{"a":1},'
    '"change_id":"00000000-0000-0000-0000-000000000002","detail":{"revision":2},"format":1,'
    '"id":"00000000-0000-0000-0000-000000000003","object_kind":"Mapping","object_name":"db",'
    '"outcome":"success","reason":"Z\\u00fcrich","request_id":"request","sequence":1,'
    '"source_address":"192.0.2.1","tenant":"payments","time":"2030-01-02T03:04:05.000000Z",'
    '"token_id":"token"}'
)
FIRST_HASH = "44c25c3fd336c6f32a0b00ceaf22e9526f2ac9029a4c18afd6c562beaf4b8111"


def chain():
    return list(AuditEvent.objects.order_by("sequence").values_list("body", "hash"))


def test_the_text_and_hash_of_an_event_are_fixed(db, monkeypatch):
    monkeypatch.setattr(log.clock, "now", lambda: datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC))
    actor = Actor("person", uuid.UUID(int=1), "editor", "token", "192.0.2.1", "request")
    entry = log.Entry(
        "mapping.update",
        Ref("Mapping", "db", "payments"),
        reason="Zürich",
        before={"a": 1},
        after={"b": None, "a": 2},
        detail={"revision": 2},
        change_id=uuid.UUID(int=2),
        id=uuid.UUID(int=3),
    )
    log.record(actor, entry)
    assert chain() == [(FIRST_EVENT, FIRST_HASH)]
    assert hashlib.sha256(b"0" * 64 + FIRST_EVENT.encode()).hexdigest() == FIRST_HASH


def test_the_chain_verifies_and_ends_at_the_head(portal):
    events, head = chain(), ChainHead.objects.get()
    assert first_break(events) is None
    assert (head.sequence, head.hash) == (len(events), events[-1][1])


def test_an_edited_missing_or_moved_event_breaks_the_chain(db):
    log.record_all(SYSTEM, (log.Entry(f"test.{name}") for name in "abc"))
    first, second, third = chain()
    edited = second[0].replace("test.b", "test.x")
    assert first_break([first, (edited, second[1]), third]) == 2
    assert first_break([first, (edited, link(first[1], edited)), third]) == 3
    assert first_break([first, third]) == 2
    assert first_break([first, (third[0], link(first[1], third[0]))]) == 2
    assert first_break([second, first, third]) == 1
    assert first_break([("no event", link(GENESIS, "no event"))]) == 1


def test_a_refusal_outlives_its_rollback_once_and_leaves_no_gap(db):
    def refuse():
        with log.attempt(SYSTEM, "outer"), log.attempt(SYSTEM, "inner"), log.writing():
            log.record(SYSTEM, log.Entry("undone"))
            raise Conflict("No.")

    with pytest.raises(Conflict):
        refuse()
    event = AuditEvent.objects.get()
    assert (event.sequence, event.action, event.outcome) == (1, "inner", "refused")
    assert event.content["reason"] == "conflict"


def test_any_name_can_be_recorded(db):
    log.record(SYSTEM, log.Entry("test", Ref("Tenant", "a\x00\ud800")))
    assert AuditEvent.objects.get().object_name == "a\ufffd\ufffd"


def test_an_owner_reads_their_tenants_events_and_every_reading_is_recorded(portal):
    def tenants(name):
        return {event.tenant for event in read_events(portal.actor(name), {})}

    assert tenants("auditor") == tenants("admin") == {"", "payments", "search"}
    assert tenants("payments-owner") == {"payments"}
    with pytest.raises(Forbidden):
        tenants("payments-approver")
    readings = [event["outcome"] for event in portal.events(action="audit.read")]
    assert readings == ["success", "success", "success", "refused"]


def test_filters(portal):
    auditor = portal.actor("auditor")
    assert read_events(auditor, {"action": "tenant.create", "tenant": "search"}).count() == 1
    assert not read_events(auditor, {"tenant": "\x00"})
    assert not read_events(portal.actor("payments-owner"), {"tenant": "search"})
    with pytest.raises(Malformed):
        read_events(auditor, {"change_id": "12"})
