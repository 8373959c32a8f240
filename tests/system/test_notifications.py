"""The product's own processes, sending to a real mail server and real webhooks."""

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from portal.processes import free_port, wait_until
from tests.notifications.support import Mailbox, Receiver, serving
from tests.support import documents
from tests.support.fixtures_portal import CAST
from tests.support.processes import Installation


def test_a_review_reaches_every_channel_while_one_of_them_hangs(tmp_path, request):
    smtp = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    smtp.start()
    request.addfinalizer(smtp.stop)
    installation = Installation(
        tmp_path,
        PORTAL_SMTP_URL=f"smtp://127.0.0.1:{smtp.port}",
        PORTAL_MAIL_FROM="portal@example.com",
    )
    clients = installation.add_users(CAST)
    admin = clients["admin"]

    def add_channel(name, kind, destination):
        body = {"name": name, "kind": kind, "destination": destination, "topics": ["review"]}
        return admin.call("POST", "notifications/channels/", body)

    with serving(Receiver()) as receiver, installation.serving():
        environments = documents.environment("dev"), documents.environment("prod", 1)
        admin.apply(*environments, documents.backend(), documents.tenant())
        admin.call("PUT", "notifications/networks/", {"networks": ["127.0.0.1"]})
        slow = add_channel("Slow", "slack", f"{receiver.url}/slow")["channel"]
        key = add_channel("Signed", "webhook", f"{receiver.url}/signed")["signingKey"]
        add_channel("Team", "email", "team@example.com")

        change = clients["payments-editor"].apply(documents.mapping(to=["prod"]))
        wait_until(lambda: len(receiver.requests) == 2 and smtp.handler.mails, "the messages")
        [hanging] = admin.get("notifications/log/", channel=slow["id"])["results"]
        assert hanging["attempts"] == []
        receiver.release.set()
        wait_until(
            lambda: len(admin.everything("notifications/log/", state="sent")) == 3, "the log"
        )

    link = f"{installation.url}/changes/{change['id']}/"
    [signed] = [request for request in receiver.requests if request.path == "/signed"]
    assert Webhook(key).verify(signed.body, signed.headers)["url"] == link
    assert link in smtp.handler.take()["team"].get_content()
