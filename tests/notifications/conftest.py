from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller
from django.db.models import F, Value
from django.db.models.functions import Concat
from django.utils import timezone

from portal.accounts.models import User
from portal.notifications import networks
from portal.processes import free_port
from tests.notifications.support import Mailbox, Receiver, serving, work
from tests.support.fixtures_portal import SYSTEM


@pytest.fixture
def receiver(portal):
    """A webhook's other end, at an address that is allowed."""
    networks.set_networks(SYSTEM, ["127.0.0.1"])
    with serving(Receiver()) as server:
        yield server


@pytest.fixture
def mailbox(portal, settings):
    """A real SMTP server. Everybody has an address, and the set-up's events are behind us."""
    work()
    User.objects.update(email=Concat(F("username"), Value("@example.com")))
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    settings.DEFAULT_FROM_EMAIL = "Secret Portal <portal@example.com>"
    settings.PUBLIC_URL = "https://portal.example"
    yield server.handler
    server.stop()


@pytest.fixture
def later(monkeypatch, settings):
    """Moves the clock on, then lets the workers have a round. Clusters stay in view meanwhile."""
    settings.SYNC_INTERVAL = 10**8
    now, ahead = timezone.now, [timedelta()]
    monkeypatch.setattr(timezone, "now", lambda: now() + ahead[0])

    def move(**duration):
        ahead[0] += timedelta(**duration)
        work()

    return move
