"""A caller cannot fill the log with refusals."""

import pytest
from django.db.models import F

from portal.audit import failures, log
from portal.audit.models import AuditEvent, RefusalCount
from portal.refusals import Invalid
from tests.support.documents import mapping


def refuse(portal, name="db", keys=1):
    data = [{"secretKey": f"k{n}", "remoteRef": {"key": f"search/dev/{n}"}} for n in range(keys)]
    with pytest.raises(Invalid):
        portal.apply("payments-editor", mapping(name, data=data), dry_run=True)


def a_minute_later():
    RefusalCount.objects.update(since=F("since") - failures.PERIOD)
    log.summarise_failures()


def test_a_hundred_refused_keys_leave_a_small_event(portal):
    refuse(portal, keys=100)
    event = AuditEvent.objects.get(outcome="refused")
    assert (len(event.body) < 2500, event.content["detail"]["error_count"]) == (True, 100)


def test_repeats_are_counted_in_the_tenants_log(portal):
    for _ in range(5):
        refuse(portal)
    a_minute_later()

    first, summary = portal.events(outcome="refused", tenant="payments")
    assert (summary["reason"], summary["actor_name"]) == ("repeated", "payments-editor")
    assert (summary["detail"]["count"], summary["detail"]["event"]) == (4, first["id"])


def test_refusals_that_all_differ_are_counted_past_a_limit(portal, monkeypatch):
    monkeypatch.setattr(failures, "MOST_OF_A_CALLER", 3)
    for number in range(10):
        refuse(portal, f"db-{number}")
    a_minute_later()

    *single, summary = portal.events(outcome="refused")
    assert (len(single), summary["detail"]["count"]) == (3, 7)
    refuse(portal)
    assert len(portal.events(outcome="refused")) == 5
