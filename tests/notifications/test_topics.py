"""Who hears of changes, of the audit log and of expiring credentials."""

import json
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from portal.accounts import tokens, users
from portal.audit import log
from portal.changes import break_glass, deciding, reviewing, revising
from portal.fleet.models import Cluster
from portal.notifications import following, networks, preferences
from portal.notifications.models import Cursor, Message
from portal.notifications.topics import MUTABLE, TOPICS
from portal.posture.models import Posture
from portal.tenants import service_accounts
from tests.api.client import Caller
from tests.notifications.support import add_channel, work
from tests.support import documents
from tests.support.fixtures_portal import CAST, SYSTEM, TENANTS
from tests.support.people import add_members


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
    for name in CAST:
        preferences.set_muted(portal.actor(name), MUTABLE)
    portal.apply("admin", documents.environment("prod", 1, breakGlass=["payments-owner"]))
    change = propose(portal)
    add_members(portal, {"user": "stranger", "role": "approver"})
    owner = portal.actor("payments-owner")
    break_glass.break_glass(owner, change.id, change.digest, reason="An outage")
    work()
    mails = mailbox.take()
    # The author, and an approver who came too late to approve but may review.
    others = {"payments-editor", "stranger"}
    assert set(mails) == {"admin", "payments-approver", "payments-owner", *others}
    assert "Note: An outage" in mails["payments-approver"].get_content()
    assert heard()[1:] == [["change.break-glass"], []]


def test_a_change_is_sent_back_edited_and_left_to_expire(portal, mailbox, heard, later):
    def subjects():
        work()
        return {name: mail["Subject"].partition(":")[0] for name, mail in mailbox.take().items()}

    portal.apply("admin", documents.environment("prod", 1, expiresAfter="1h"))
    change = propose(portal, "payments-approver")
    assert subjects() == {"payments-owner": "[Secret Portal] Review wanted"}
    reviewing.request_changes(portal.actor("payments-owner"), change.id, "Say why")
    assert subjects() == {"payments-approver": "[Secret Portal] Changes requested"}
    revising.revise(portal.actor("payments-approver"), change.id, reason="For the launch")
    assert subjects() == {"payments-owner": "[Secret Portal] Review wanted again"}
    later(hours=2)
    deciding.expire_overdue()
    assert subjects() == {"payments-approver": "[Secret Portal] Expired"}
    kinds = ("review-wanted", "changes-requested", "review-wanted", "expired")
    assert heard()[1:] == [[f"change.{kind}" for kind in kinds], []]


def test_a_channel_hears_the_end_of_a_change_that_an_edit_freed_of_its_review(portal, heard):
    change = propose(portal)
    work()
    revising.revise(portal.actor("payments-editor"), change.id, json.dumps(documents.mapping()))
    work()
    assert heard()[1] == ["change.review-wanted", "change.committed"]


def test_a_weakening_is_told_to_staff_or_else_waits_for_the_other_admin(portal, mailbox, heard):
    users.set_roles(SYSTEM, "stranger", ["platform-admin"])
    guard = documents.administration(twoPerson=True)
    portal.apply("admin", documents.environment("dev", breakGlass=["admin"]), guard)
    work()
    mails = mailbox.take()
    assert set(mails) == {"admin", "auditor", "stranger"}
    assert "What: Environment dev lets admin break the glass." in mails["auditor"].get_content()

    change = portal.apply("admin", documents.environment("prod", 0))
    work()
    [(name, mail)] = mailbox.take().items()
    assert (name, "lowers the approvals from 1 to 0" in mail.get_content()) == ("stranger", True)
    portal.approve("stranger", change)
    work()
    assert set(mailbox.take()) == {"admin"}
    assert heard() == [["change.weakened", "change.review-wanted", "change.committed"], [], []]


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
