"""Who hears of changes, of the audit log and of expiring credentials."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from portal.accounts import tokens
from portal.audit import log
from portal.changes import reviewing
from portal.fleet.models import Cluster
from portal.notifications import following, networks, preferences
from portal.notifications.models import Cursor, Message
from portal.notifications.topics import MUTABLE, TOPICS
from portal.posture.models import Posture
from portal.tenants import service_accounts
from tests.api.client import Caller
from tests.notifications.support import add_channel, work
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM, TENANTS


@pytest.fixture
def heard(portal, mailbox, receiver):
    """Returns the types that each channel has had: the installation's, payments' and search's."""
    add_channel(portal, f"{receiver.url}/", topics=list(TOPICS))
    for tenant in TENANTS:
        add_channel(portal, f"{receiver.url}/{tenant}", tenant)
    return lambda: [[p["type"] for p in receiver.payloads(f"/{t}")] for t in ("", *TENANTS)]


def propose(portal, author="payments-editor"):
    return portal.apply(author, documents.mapping(to=["prod"]))


def test_a_review_goes_to_approvers_and_the_decision_to_the_author(portal, mailbox, heard):
    change = propose(portal, "payments-approver")
    work()
    assert set(mailbox.take()) == {"payments-owner"}
    reviewing.reject(portal.actor("payments-owner"), change.id, reason="Wrong key")
    work()
    [(name, mail)] = mailbox.take().items()
    assert name == "payments-approver"
    assert {"By: payments-owner", "Note: Wrong key"} <= set(mail.get_content().splitlines())
    work()
    assert heard() == [["change.review-wanted", "change.rejected"]] * 2 + [[]]


def test_nobody_hears_of_what_needs_no_review_or_is_no_longer_open(portal, mailbox, heard):
    portal.commit(documents.mapping("free"))
    reviewing.withdraw(portal.actor("payments-editor"), propose(portal).id)
    work()
    assert (mailbox.take(), heard()[1]) == ({}, ["change.withdrawn"])
    portal.approve("payments-approver", propose(portal))
    work()
    assert (set(mailbox.take()), heard()[1][1:]) == ({"payments-editor"}, ["change.committed"])


def test_a_crash_before_the_cursor_moves_loses_and_repeats_nothing(portal, heard, monkeypatch):
    propose(portal)
    with monkeypatch.context() as crashing:
        crashing.setattr(Cursor, "save", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            following.follow()
    assert not Message.objects.exists()
    work()
    assert heard()[1] == ["change.review-wanted"]


def test_an_upgraded_installation_does_not_announce_its_past(portal, heard):
    propose(portal)
    Cursor.objects.all().delete()
    migration = import_module("portal.notifications.migrations.0002_start_at_the_head")
    migration.start_at_the_head(apps, None)
    work()
    assert not Message.objects.exists()


def test_a_broken_log_alerts_staff_past_muting_and_an_unreadable_event(
    portal, mailbox, heard, caplog
):
    preferences.set_muted(portal.actor("auditor"), MUTABLE)
    log.record(SYSTEM, log.Entry("change.propose"))
    log.record(SYSTEM, log.Entry("audit.broken", reason="Event 7 was edited."))
    work()
    mails = mailbox.take()
    assert set(mails) == {"admin", "auditor"}
    assert "Finding: Event 7 was edited." in mails["auditor"].get_content()
    assert heard() == [["audit.broken"], [], []]
    assert "gave no notification" in caplog.text


def test_break_glass_reaches_approvers_who_have_muted_everything(portal, mailbox, heard):
    for name in ("admin", "payments-approver", "payments-owner"):
        preferences.set_muted(portal.actor(name), MUTABLE)
    change = propose(portal)
    entry = log.Entry("change.break-glass", change.ref, reason="An outage", change_id=change.id)
    log.record(portal.actor("payments-editor"), entry)
    work()
    mails = mailbox.take()
    assert set(mails) == {"admin", "payments-approver", "payments-owner"}
    assert "Note: An outage" in mails["payments-approver"].get_content()
    assert [types.count("change.break-glass") for types in heard()] == [1, 1, 0]


def test_staff_hear_of_widened_access(portal, mailbox, heard):
    networks.set_networks(portal.actor("admin"), ["127.0.0.1", "127.0.0.2"])
    work()
    assert "What: Webhooks may now reach 127.0.0.2/32." in mailbox.take()["auditor"].get_content()
    assert heard() == [["change.weakened"], [], []]


def test_a_checkpoint_goes_out_as_it_is_and_causes_no_event(portal, mailbox, receiver, heard):
    checkpoint = {"sequence": 7, "hash": "ab", "signature": "c+d/=="}
    log.record(SYSTEM, log.Entry("audit.checkpoint", detail=checkpoint))
    events = portal.events()
    work()
    assert [payload["data"] for payload in receiver.payloads("/")] == [checkpoint]
    assert (len(receiver.requests), mailbox.take(), portal.events()) == (1, {}, events)


def test_a_service_account_is_spoken_for_by_people(portal, mailbox, heard, later):
    owner = portal.actor("payments-owner")
    service_accounts.create(owner, "payments", "ci")
    _, secret = service_accounts.issue_token(owner, "payments", "ci", days=30)
    caller = Caller()
    caller.client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {secret}"
    Caller("payments-approver").approve(caller.apply(documents.mapping(to=["prod"])))
    work()
    assert "Approved and committed" in mailbox.take()["payments-owner"]["Subject"]
    later(days=17)
    assert "of payments/ci" in mailbox.take()["payments-owner"].get_content()
    assert heard()[1:] == [["change.committed", "credential.expiring"], []]


def test_a_token_gets_two_warnings_and_a_short_lived_one_none(portal, mailbox, heard, later):
    for label, days in (("Pipeline", 30), ("Laptop", 30), ("Brief", 1)):
        tokens.create_token(SYSTEM, "payments-editor", label=label, days=days)
    revoked, _ = tokens.create_token(SYSTEM, "payments-viewer", days=30)
    tokens.revoke_token(SYSTEM, revoked.id)
    subjects = []
    for days in (0, 15, 2, 2, 10, 0.5, 5):
        later(days=days)
        subjects.append({name: mail["Subject"] for name, mail in mailbox.take().items()})
    warning = {"payments-editor": "[Secret Portal] 2 credentials about to expire"}
    assert subjects == [{}, {}, warning, {}, warning, {}, {}]
    assert heard() == [["credential.expiring"] * 2, [], []]


def test_a_clusters_credential_is_the_admins_concern(portal, mailbox, heard, later):
    now = timezone.now()
    times = {"credential_warn_at": now, "credential_expires_at": now + timedelta(days=1)}
    Posture.objects.update_or_create(cluster=Cluster.objects.get(name="dev-1"), defaults=times)
    for _ in range(3):
        later(days=0.7)
    [(name, mail)] = mailbox.take().items()
    assert (name, "Cluster credential: dev-1" in mail.get_content()) == ("admin", True)
    assert heard() == [["credential.expiring"], [], []]
