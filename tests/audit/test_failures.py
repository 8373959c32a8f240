"""Strangers cannot fill the disk, and none of their failures goes uncounted."""

from django.db.models import F

from portal.actors import Actor
from portal.audit import log
from portal.audit.models import AuditEvent, FailureCount
from portal.documents.fields import Ref


def fail(address, action="session.sign-in", name=""):
    entry = log.Entry(action, Ref("User", name), "refused", "wrong-credentials")
    log.record_anonymous_failure(Actor("anonymous", source_address=address), entry)


def a_minute_passes():
    FailureCount.objects.update(since=F("since") - log.ANONYMOUS_REPEATS)


def events():
    return [event.content for event in AuditEvent.objects.order_by("sequence")]


def test_repeats_are_counted_and_recorded_after_a_minute(db):
    for address in "aaab":
        fail(address)
    log.summarise_failures()
    assert [event["source_address"] for event in events()] == ["a", "b"]

    a_minute_passes()
    fail("a")
    summary, again = events()[2:]
    assert (summary["reason"], summary["detail"]["count"]) == ("repeated", 2)
    assert summary["detail"]["sources"] == [{"address": "a", "object": "", "count": 2}]
    assert again["source_address"] == "a"


def test_many_addresses_and_names_leave_few_events_that_add_up(db):
    for number in range(300):
        fail(f"2001:db8::{number % 150}", ("token.use", "session.sign-in")[number % 2], str(number))
    assert FailureCount.objects.count() == log.MAX_ANONYMOUS_EVENTS + 2

    a_minute_passes()
    log.summarise_failures()
    assert len(events()) == log.MAX_ANONYMOUS_EVENTS + 2
    assert sum(event["detail"].get("count", 1) for event in events()) == 300
    assert not FailureCount.objects.exists()
