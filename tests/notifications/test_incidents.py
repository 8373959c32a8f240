from datetime import timedelta

import pytest
from django.utils import timezone

from portal.audit import log
from portal.catalogue.revoking import revoke_key
from portal.documents.fields import Ref
from portal.notifications import outbox, preferences
from portal.notifications.models import Message
from portal.refusals import Conflict
from syncapp.notifications.sending import send_due
from tests.api.observations import observe_cluster
from tests.notifications.support import add_channel, work
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM, TENANTS
from tests.web.pages import visit
from tests.web.scene import observe

OPERATORS = {"admin", "payments-owner", "search-owner"}
PAYMENTS_DEV = {"tenant__name": "payments", "cluster__name": "dev-1"}


@pytest.fixture(autouse=True)
def _delivered(portal, later, receiver, mailbox):
    for tenant in TENANTS:
        portal.commit(*(documents.mapping(f"m{n}", tenant, to=["dev", "prod"]) for n in range(12)))
    observe("synced")
    work()
    mailbox.take()
    for tenant in ("", *TENANTS):
        add_channel(portal, f"{receiver.url}/{tenant}", tenant)


def types(receiver, tenant=""):
    return [
        payload["type"].removeprefix("delivery.") for payload in receiver.payloads(f"/{tenant}")
    ]


def pass_minutes(later, minutes):
    work()
    for _ in range(minutes):
        later(minutes=1)


def test_an_unreachable_cluster_is_one_message_each_and_so_is_its_return(receiver, mailbox, later):
    observe_cluster("dev-1", error="timeout")
    pass_minutes(later, 12)
    mails = mailbox.take()
    assert set(mails) == OPERATORS
    assert mails["admin"]["Subject"].endswith("The portal cannot reach dev-1")
    assert "24 deliveries of payments, search. The API" in mails["admin"].get_content()
    assert "12 deliveries of payments. The API" in mails["payments-owner"].get_content()
    assert "search" not in mails["payments-owner"].get_content()

    observe_cluster("dev-1", error="")
    pass_minutes(later, 3)
    assert "dev-1: Reachable again." in mailbox.take()["search-owner"].get_content()
    assert [types(receiver, t) for t in ("", *TENANTS)] == [["failing", "recovered"]] * 3
    assert "payments" not in str(receiver.payloads("/search"))


def test_a_broken_store_that_hits_tenants_in_turn_is_one_message_each(receiver, mailbox, later):
    for tenant in TENANTS:
        for name in ("m1", "m2"):
            which = {"tenant__name": tenant, "mapping__name": name, "cluster__name": "dev-1"}
            observe("failed", "store-not-ready", **which)
            work()
            later(minutes=20)
    assert set(mailbox.take()) == OPERATORS
    assert [types(receiver, t) for t in ("", *TENANTS)] == [["failing"]] * 3


def test_a_burst_is_one_message_and_a_later_failure_is_another(portal, receiver, mailbox, later):
    preferences.set_muted(portal.actor("admin"), ["delivery"])
    observe("failed", "key-missing", tenant__name="payments")
    observe("synced", mapping__name="m3")
    pass_minutes(later, 2)
    assert set(mailbox.take()) == {"payments-owner"}
    [burst] = receiver.payloads("/payments")
    assert (burst["title"], burst["data"]["total"]) == ("Deliveries are failing in 3 clusters", 33)

    observe("failed", "key-missing", tenant__name="payments", mapping__name="m3")
    pass_minutes(later, 2)
    assert types(receiver, "payments") == ["failing"]
    later(minutes=10)
    assert {i["mapping"] for i in receiver.payloads("/payments")[1]["data"]["incidents"]} == {"m3"}
    assert types(receiver, "search") == []


def test_a_blip_is_no_message_and_flapping_is_one(receiver, later):
    observe_cluster("dev-1", error="timeout")
    work()
    observe_cluster("dev-1", error="")
    pass_minutes(later, 4)
    assert types(receiver) == []
    for error in ["timeout", ""] * 12:
        observe_cluster("dev-1", error=error)
        later(minutes=1)
    assert types(receiver) == ["failing"]


def test_not_knowing_is_no_recovery(receiver, later):
    which = {"tenant__name": "payments", "mapping__name": "m1", "cluster__name": "dev-1"}
    observe("failed", "key-missing", **which)
    pass_minutes(later, 1)
    observe("pending", **which)
    for _ in range(3):
        later(minutes=10)
    assert types(receiver) == ["failing"]
    observe("synced", **which)
    pass_minutes(later, 3)
    assert types(receiver) == ["failing", "recovered"]


def test_leaving_a_tenant_is_no_recovery(portal, mailbox, later):
    observe("failed", "key-missing", cluster__name="dev-1")
    owners = [{"user": "payments-owner", "role": "owner"}]
    portal.apply("admin", documents.tenant("search", members=owners))
    pass_minutes(later, 1)
    portal.apply("admin", documents.tenant("search", members=[]))
    mailbox.mails.clear()
    later(minutes=20)
    assert "payments-owner" not in mailbox.take()


def test_drift_that_keeps_coming_back_is_one_message(receiver, later):
    def drift():
        subjects = [Ref("Mapping", f"m{n}", "payments") for n in range(12)]
        detail = {"cluster": "dev-1"}
        log.record_all(SYSTEM, [log.Entry("delivery.drift", s, detail=detail) for s in subjects])

    for _ in range(8):
        drift()
        later(hours=1)
    assert [types(receiver, t) for t in ("", *TENANTS)] == [["drift"], ["drift"], []]
    later(hours=7)
    drift()
    pass_minutes(later, 1)
    assert types(receiver, "payments") == ["drift", "drift"]


def told(receiver):
    return [
        (payload["type"], {(i["cause"], i["mapping"]) for i in payload["data"]["incidents"]})
        for payload in receiver.payloads("/payments")
    ]


def fail(mapping, cause="key-missing"):
    observe("failed", cause, mapping__name=mapping, **PAYMENTS_DEV)


def heal(mapping):
    observe("synced", mapping__name=mapping, **PAYMENTS_DEV)


def test_a_new_cause_does_not_wait_for_an_earlier_messages_quiet(receiver, later):
    fail("m1")
    pass_minutes(later, 1)
    fail("m2", "store-missing")
    pass_minutes(later, 1)

    assert told(receiver) == [
        ("delivery.failing", {("key-missing", "m1")}),
        ("delivery.failing", {("store-missing", "")}),
    ]


def test_a_failure_that_ends_during_the_quiet_is_not_told(receiver, later):
    fail("m1")
    pass_minutes(later, 1)
    fail("m2")
    pass_minutes(later, 9)
    heal("m2")
    pass_minutes(later, 4)

    assert told(receiver) == [("delivery.failing", {("key-missing", "m1")})]


@pytest.fixture
def unsent(receiver, later):
    """The message that m1 and m2 fail, which its receiver refused once."""
    receiver.status = 503
    fail("m1")
    fail("m2")
    pass_minutes(later, 1)
    receiver.status = 200
    receiver.requests.clear()
    return Message.objects.get(channel__tenant__name="payments")


def test_a_retried_message_tells_only_what_still_fails(unsent, receiver, later):
    heal("m1")
    pass_minutes(later, 1)
    assert told(receiver) == [("delivery.failing", {("key-missing", "m2")})]

    fail("m1")
    pass_minutes(later, 1)
    assert told(receiver)[1:] == [("delivery.failing", {("key-missing", "m1")})]


def test_a_message_whose_failures_have_ended_is_withdrawn(portal, unsent, receiver, later):
    heal("m1")
    heal("m2")
    pass_minutes(later, 11)

    assert types(receiver, "payments") == ["recovered"]
    log_page = visit(portal, "payments-owner", "/notifications/log/")
    assert "It was no longer true" in log_page.text
    assert not log_page.offers("Retry")
    with pytest.raises(Conflict, match="no longer true"):
        outbox.retry(portal.actor("payments-owner"), unsent.id)


def test_a_message_that_a_fast_clock_dated_is_sent_now(unsent, receiver):
    Message.objects.filter(id=unsent.id).update(due_at=timezone.now() + timedelta(hours=1))

    send_due(str(unsent.channel_id))

    assert types(receiver, "payments") == ["failing"]


def test_a_team_is_told_what_a_revocation_takes_from_it(portal, receiver, mailbox):
    revoke_key(portal.actor("admin"), "vault", "payments/prod/db", "prod", reason="Leaked")
    work()

    [payload] = receiver.payloads("/payments")
    assert (payload["type"], payload["data"]["key"]) == ("key.revoked", "payments/prod/db")
    assert (len(payload["data"]["mappings"]), payload["data"]["deliveries"]) == (12, 24)
    assert receiver.payloads("/search") == []
    mails = mailbox.take()
    assert set(mails) == {"payments-editor", "payments-approver", "payments-owner"}
    assert "24 deliveries" in mails["payments-editor"].get_content()
    page = visit(portal, "payments-editor", payload["url"].removeprefix("https://portal.example"))
    assert (page.status, "payments/prod/db" in page.text) == (200, True)
