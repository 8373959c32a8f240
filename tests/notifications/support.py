"""Real receivers on loopback, and the workers' part played in the test's own thread."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.utils import timezone

from portal.jobs.models import Job
from portal.notifications import channels, outbox
from portal.notifications.topics import TOPICS
from tests.support.jobs import run_due_jobs

TENANT_TOPICS = [name for name, topic in TOPICS.items() if topic.for_tenants]
WATCHING = ("follow-log", "watch-deliveries", "watch-credentials")
SENDING = (outbox.MAIL_JOB, outbox.WEBHOOK_JOB)


def add_channel(portal, destination, tenant="", *, kind="webhook", topics=TENANT_TOPICS, name=""):
    return channels.create_channel(
        portal.actor(f"{tenant}-owner" if tenant else "admin"),
        tenant=tenant,
        name=name or kind,
        kind=kind,
        destination=destination,
        topics=topics,
    )


def work():
    """Run every duty once, as the next round of a worker would."""
    Job.objects.filter(kind__in=WATCHING).update(due_at=timezone.now())
    for kind in WATCHING:
        run_due_jobs(kind)
    run_due_jobs(*SENDING)


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Answers each POST with `status`. One to /slow waits until `release` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.status, self.release = [], 200, threading.Event()

    def payloads(self, path):
        return [request.json for request in self.requests if request.path == path]


@contextmanager
def serving(receiver):
    threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
    with receiver:
        try:
            yield receiver
        finally:
            receiver.release.set()
            receiver.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(Request(self.path, dict(self.headers), body))
        if self.path == "/slow":
            self.server.release.wait()
        self.send_response(self.server.status)
        self.send_header("Location", f"{self.server.url}/moved")
        self.end_headers()
        if self.server.status != 204:
            self.wfile.write(b"words-of-the-receiver")

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


class Mailbox:
    """The handler of an aiosmtpd server. `refusals` maps an address to the answer for it."""

    def __init__(self):
        self.mails, self.refusals = [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails += [(address.partition("@")[0], mail) for address in envelope.rcpt_tos]
        return "250 OK"

    def take(self):
        """Return the one mail that each recipient has had since the last call."""
        mails, self.mails = self.mails, []
        assert len(dict(mails)) == len(mails), [(name, mail["Subject"]) for name, mail in mails]
        return dict(mails)
