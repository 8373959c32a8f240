"""People from a provider, the Administration document's effect, an authenticator and a clock."""

import base64
import uuid
from datetime import timedelta

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.utils import timezone

from portal.accounts.claims import Claims
from portal.actors import Actor
from portal.audit import log
from portal.documents.platform.members import InstallationMember, LocalGroup
from portal.records import Authority
from portal.tenants import people
from portal.tenants.roles import store_administration
from tests.support import documents

VISITOR = Actor("anonymous", source_address="192.0.2.1")


def sign_on(name, *groups):
    return people.sign_on(VISITOR, Claims("https://id.example", name, name, "", frozenset(groups)))


def administer(members=(), groups=None, *, two_person=False):
    with log.writing():
        store_administration(
            [InstallationMember.model_validate(member) for member in members],
            [LocalGroup(name=name, users=users) for name, users in (groups or {}).items()],
            Authority(uuid.uuid4(), timezone.now()),
            two_person=two_person,
        )


def add_members(portal, *members):
    """Make these the members of payments, beside the cast's."""
    tenant = documents.tenant("payments")
    tenant["spec"]["members"] += members
    return portal.apply("admin", tenant)


class Clock:
    """Runs on from the start of the next minute, and jumps when told to."""

    def __init__(self, monkeypatch):
        real = timezone.now
        self._ahead = timedelta(seconds=60 - real().second)
        monkeypatch.setattr(timezone, "now", lambda: real() + self._ahead)

    def advance(self, **span):
        self._ahead += timedelta(**span)

    def day(self, days_ahead=0):
        return str((timezone.now() + timedelta(days=days_ahead)).date())


class App:
    """An authenticator app, into which the page's key was typed."""

    def __init__(self, key):
        self.key = key.replace(" ", "")

    def code(self):
        totp = TOTP(base64.b32decode(self.key), 6, SHA1(), 30)
        return totp.generate(timezone.now().timestamp()).decode()
