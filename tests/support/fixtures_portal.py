"""A small fixed cast, and a platform for it, made through the real write path."""

import json

import pytest

from portal.accounts import users
from portal.accounts.models import User
from portal.actors import TENANT_ROLES, Actor
from portal.audit.models import AuditEvent
from portal.changes import proposing, reviewing
from portal.changes.edits import Proposal
from portal.documents.fields import Ref
from portal.tenants.access import actor_for
from tests.support import documents
from tests.support.seeding import seed

SYSTEM = Actor.system("tests")
TENANTS = ("payments", "search")
CAST = {
    "admin": ["platform-admin"],
    "auditor": ["auditor"],
    "stranger": [],
    **{f"{tenant}-{role}": [] for tenant in TENANTS for role in TENANT_ROLES},
}


class Portal:
    """Acts on the portal's functions as a user of the cast."""

    def user(self, name):
        return User.objects.get(username=name)

    def actor(self, name):
        return actor_for(self.user(name))

    def apply(self, name, *documents, **options):
        return proposing.apply(self.actor(name), json.dumps(documents), **options)

    def remove(self, name, ref, secret="", **options):
        return proposing.propose(self.actor(name), Proposal([], [ref], secret), **options)

    def approve(self, name, change):
        return reviewing.approve(self.actor(name), change.id, change.digest)

    def commit(self, *mappings, **options):
        """Propose mappings as their tenant's editor, and have them approved if they need it."""
        tenant = mappings[0]["metadata"]["tenant"]
        return self._settle(self.apply(f"{tenant}-editor", *mappings, **options))

    def commit_removal(self, name="db", tenant="payments", secret=""):
        return self._settle(self.remove(f"{tenant}-editor", Ref("Mapping", name, tenant), secret))

    def _settle(self, change):
        if change.state == "pending":
            return self.approve(f"{change.tenant.name}-approver", change)
        return change

    def events(self, **filters):
        return [
            event.content for event in AuditEvent.objects.filter(**filters).order_by("sequence")
        ]


def _add_cast():
    for name, roles in CAST.items():
        users.add_user(SYSTEM, name, roles)


def _add_platform():
    Portal().apply(
        "admin",
        documents.environment("dev"),
        documents.environment("prod", approvals=1),
        documents.backend(),
        *map(documents.tenant, TENANTS),
    )


def _add_clusters():
    Portal().apply(
        "admin",
        documents.cluster("dev-1"),
        documents.cluster("prod-eu-1", "prod", {"region": "eu"}),
        documents.cluster("prod-us-1", "prod", {"region": "us"}),
    )


@pytest.fixture
def empty_portal(db):
    """The cast exists, and nothing else does."""
    seed(_add_cast)
    return Portal()


@pytest.fixture
def portal_without_clusters(empty_portal):
    seed(_add_platform)
    return empty_portal


@pytest.fixture
def portal(portal_without_clusters):
    """Also has the clusters dev-1, prod-eu-1 and prod-us-1, which no worker ever visits."""
    seed(_add_clusters)
    return portal_without_clusters
