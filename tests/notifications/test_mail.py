import runpy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.core.exceptions import ImproperlyConfigured

from portal.accounts.models import User
from portal.notifications import outbox
from portal.notifications.models import Message
from portal.processes import free_port
from portal.refusals import Conflict
from tests.notifications.support import Mailbox, add_channel, work
from tests.support import documents


def propose(portal, **options):
    change = portal.apply("payments-editor", documents.mapping(to=["prod"]), **options)
    work()
    return change


def last_results():
    return {
        message.user.username: (message.state, message.attempts[-1]["result"])
        for message in Message.objects.all()
    }


def test_users_text_forms_no_header_line_or_markup(portal, mailbox):
    reason = "Größe <b>x</b>\r\nBcc: stranger@example.com\r\n.\r\n\u2028Author: admin\u202e"
    change = propose(portal, reason=reason)
    mails = mailbox.take()
    assert set(mails) == {"payments-approver", "payments-owner"}
    mail = mails["payments-owner"]
    assert mail["Subject"] == (
        f"[Secret Portal] Review wanted: change {change.id.hex[:8]} in payments"
    )
    assert (mail["To"], mail["Bcc"]) == ("payments-owner@example.com", None)
    assert mail.get_content_type() == "text/plain"
    lines = mail.get_content().splitlines()
    assert "Reason: Größe <b>x</b> Bcc: stranger@example.com . Author: admin" in lines
    assert f"https://portal.example/changes/{change.id}/" in lines


def test_one_refused_address_stops_no_other_mail(portal, mailbox, later):
    add_channel(portal, "team@example.com", "payments", kind="email")
    mailbox.refusals = {
        "payments-approver@example.com": "550 words-of-the-server",
        "payments-owner@example.com": "451 Try later",
    }
    propose(portal)
    assert set(mailbox.take()) == {"team"}
    mailbox.refusals = {}
    later(seconds=15)
    assert set(mailbox.take()) == {"payments-owner"}
    [failed] = Message.objects.filter(state="failed")
    assert [(a["result"], a["status"]) for a in failed.attempts] == [("recipient-refused", 550)]


def test_mail_outlasts_an_outage_but_not_its_reader(portal, mailbox, settings, later):
    port, settings.EMAIL_PORT = settings.EMAIL_PORT, free_port()
    propose(portal)
    assert Message.objects.filter(state="pending").count() == 2
    settings.EMAIL_PORT = port
    User.objects.filter(username="payments-owner").update(is_active=False)
    later(minutes=1)
    assert set(mailbox.take()) == {"payments-approver"}
    assert last_results()["payments-owner"] == ("failed", "no-recipient")


def test_it_signs_in_and_never_falls_back_from_tls(portal, mailbox, settings, later):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"right", handled=False)

    options = {"authenticator": check, "auth_require_tls": False, "ready_timeout": 60}
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), **options)
    server.start()
    try:
        settings.EMAIL_PORT, settings.EMAIL_HOST_USER = server.port, "portal"
        settings.EMAIL_HOST_PASSWORD = "wrong"
        propose(portal)
        assert set(last_results().values()) == {("pending", "sign-in-refused")}
        settings.EMAIL_HOST_PASSWORD, settings.EMAIL_USE_TLS = "right", True
        later(minutes=1)
        assert set(last_results().values()) == {("pending", "mail-unsupported")}
        settings.EMAIL_USE_TLS = False
        later(minutes=2)
        assert len(server.handler.take()) == 2
    finally:
        server.stop()


def test_without_a_server_nothing_is_queued_and_a_test_says_why(portal):
    User.objects.update(email="somebody@example.com")
    channel, _ = add_channel(portal, "team@example.com", kind="email")
    propose(portal)
    assert not Message.objects.exists()
    with pytest.raises(Conflict, match="PORTAL_SMTP_URL"):
        outbox.send_test(portal.actor("admin"), channel.id)


def read_settings(monkeypatch, url, sender="portal@example.com"):
    monkeypatch.setenv("PORTAL_SMTP_URL", url)
    monkeypatch.setenv("PORTAL_MAIL_FROM", sender)
    return runpy.run_path("portal/settings/mail.py")


def test_the_servers_url_is_read(monkeypatch):
    read = read_settings(monkeypatch, "smtp+tls://me%40example.com:p%2F+w@mail.example")
    names = ("HOST", "PORT", "HOST_USER", "HOST_PASSWORD", "USE_TLS", "USE_SSL")
    expected = ["mail.example", 587, "me@example.com", "p/+w", True, False]
    assert [read[f"EMAIL_{name}"] for name in names] == expected
    with pytest.raises(ImproperlyConfigured, match="PORTAL_MAIL_FROM"):
        read_settings(monkeypatch, "smtp://mail.example", sender="")


@pytest.mark.parametrize("url", ["mail.example", "smtps://a:25", "smtp://", "smtp://u:hush/@a"])
def test_an_unreadable_url_is_refused_and_not_repeated(monkeypatch, url):
    with pytest.raises(ImproperlyConfigured, match="PORTAL_SMTP_URL must") as refusal:
        read_settings(monkeypatch, url)
    assert "hush" not in str(refusal.value)
    assert refusal.value.__context__ is None
