import ssl
from datetime import timedelta

import aiohttp
import pytest
from cryptography.fernet import Fernet
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from portal.fleet.models import Credential
from portal.jobs.models import Job
from portal.notifications import channels, networks, outbox
from portal.notifications.models import Message
from portal.processes import free_port
from portal.refusals import Conflict
from syncapp.notifications import webhooks
from syncapp.sandbox.certificates import new_serving_certificate
from tests.notifications.support import Receiver, add_channel, serving, work
from tests.support import documents


def try_out(portal, channel):
    message = outbox.send_test(portal.actor("admin"), channel.id)
    work()
    return Message.objects.get(id=message.id)


def results(message):
    message.refresh_from_db()
    return [(attempt["result"], attempt["status"]) for attempt in message.attempts]


def test_the_reference_library_verifies_it_with_the_current_key_only(portal, receiver):
    channel, key = add_channel(portal, f"{receiver.url}/in?token=a%2Fb", "payments")
    change = portal.apply("payments-editor", documents.mapping(to=["prod"]), reason="Prüfung ✓")
    work()
    [request] = receiver.requests
    payload = Webhook(key).verify(request.body, request.headers)
    assert request.path == "/in?token=a%2Fb"
    assert payload["type"] == "change.review-wanted"
    assert (payload["data"]["id"], payload["data"]["reason"]) == (str(change.id), "Prüfung ✓")

    new_key = channels.rotate_key(portal.actor("payments-owner"), channel.id)
    try_out(portal, channel)
    request = receiver.requests[-1]
    assert Webhook(new_key).verify(request.body, request.headers)["type"] == "channel.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(key).verify(request.body, request.headers)


def test_it_is_retried_for_days_under_one_id_and_then_by_hand(portal, receiver, later):
    receiver.status = 503
    message = try_out(portal, add_channel(portal, receiver.url)[0])
    later(seconds=5)
    assert results(message) == [("refused", 503)]
    while message.due_at:
        later(seconds=(message.due_at - timezone.now()).total_seconds() + 1)
        message.refresh_from_db()
    assert (message.state, len(receiver.requests)) == ("failed", 11)
    assert timezone.now() - message.created_at > timedelta(days=2)

    receiver.status = 204
    outbox.retry(portal.actor("admin"), message.id)
    work()
    assert results(message)[-1] == ("sent", 204)
    assert len({(r.headers["webhook-id"], r.body) for r in receiver.requests}) == 1
    assert not Job.objects.filter(kind=outbox.WEBHOOK_JOB).exists()
    with pytest.raises(Conflict, match="sent already"):
        outbox.retry(portal.actor("admin"), message.id)

    later(days=91)
    assert not Message.objects.exists()


def test_a_failing_message_does_not_hold_up_the_next(portal, receiver):
    channel, _ = add_channel(portal, receiver.url)
    receiver.status = 400
    first = try_out(portal, channel)
    receiver.status = 200
    assert (try_out(portal, channel).state, results(first)) == ("sent", [("refused", 400)])


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_a_failure_and_is_not_followed(portal, receiver, status):
    receiver.status = status
    message = try_out(portal, add_channel(portal, f"{receiver.url}/in")[0])
    assert (message.state, results(message)) == ("pending", [("redirected", status)])
    assert [request.path for request in receiver.requests] == ["/in"]


def test_410_disables_the_channel(portal, receiver):
    receiver.status = 410
    channel, _ = add_channel(portal, receiver.url, "payments")
    first = outbox.send_test(portal.actor("admin"), channel.id)
    second = try_out(portal, channel)
    assert results(first) + results(second) == [("gone", 410), ("channel-disabled", None)]
    portal.apply("payments-editor", documents.mapping(to=["prod"]))
    work()
    assert (len(receiver.requests), Message.objects.count()) == (1, 2)
    assert [event["tenant"] for event in portal.events(action="channel.disable")] == ["payments"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_address_is_judged_at_each_send(portal, receiver, host):
    channel, _ = add_channel(portal, f"http://{host}:{receiver.server_port}/")
    assert try_out(portal, channel).state == "sent"
    networks.set_networks(portal.actor("admin"), [])
    assert results(try_out(portal, channel)) == [("address-private", None)]
    assert len(receiver.requests) == 1


def test_proxy_variables_are_ignored(portal, receiver, monkeypatch):
    with serving(Receiver()) as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        try_out(portal, add_channel(portal, receiver.url)[0])
    assert (len(receiver.requests), proxy.requests) == (1, [])


def test_silence_a_closed_port_and_a_strange_certificate_are_told_apart(
    portal, receiver, monkeypatch, tmp_path
):
    certificate, context = new_serving_certificate("hooks"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "pair.pem").write_text(certificate.certificate_pem + certificate.key_pem)
    context.load_cert_chain(tmp_path / "pair.pem")
    stranger = Receiver()
    stranger.socket = context.wrap_socket(stranger.socket, server_side=True)

    def result_at(url):
        [(result, _)] = results(try_out(portal, add_channel(portal, url, name=url[-9:])[0]))
        return result

    with serving(stranger):
        assert result_at(stranger.url.replace("http", "https")) == "certificate-untrusted"
    assert result_at(f"http://127.0.0.1:{free_port()}") == "connection-failed"
    monkeypatch.setattr(webhooks, "TIMEOUT", aiohttp.ClientTimeout(total=0.2))
    assert result_at(f"{receiver.url}/slow") == "timeout"


def test_another_encryption_key_is_named_as_the_cause(portal, receiver, settings):
    channel, _ = add_channel(portal, receiver.url)
    settings.ENCRYPTION_KEY_FILE, settings.ENCRYPTION_KEYS = None, [Fernet.generate_key()]
    assert results(try_out(portal, channel)) == [("credential-unreadable", None)]


def test_users_text_forms_no_mention_link_or_markup_in_chat(portal, receiver):
    add_channel(portal, receiver.url, "payments", kind="slack")
    reason = "<!channel> @here `\n*Approved* <https://a.example|click> [x](y) &amp;"
    portal.apply("payments-editor", documents.mapping(to=["prod"]), reason=reason)
    work()
    [request] = receiver.requests
    assert "webhook-signature" not in request.headers
    assert request.json["text"].splitlines()[-1] == (
        "Reason: `&lt;!channel&gt; @\u200bhere ' *Approved* &lt;https://a.example|click&gt; "
        "[x](y) &amp;amp;`"
    )


def test_a_removed_tenants_channels_and_their_credentials_go(portal, receiver):
    before = Credential.objects.count()
    channel, _ = add_channel(portal, receiver.url, "search")
    portal.remove("admin", channel.tenant.ref)
    portal.apply("admin", documents.tenant("search"))
    work()
    assert not channel.tenant.channels.exists()
    assert Credential.objects.count() == before
