"""One API server for these tests alone, since they restart it and change what is cluster-wide."""

import secrets
import uuid
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from portal.fleet.models import Cluster, Installation
from portal.mappings.models import Delivery
from portal.operators.cluster_roles import Roles
from syncapp.reconcile import leases
from syncapp.reconcile.passes import run_pass
from tests.support import documents


@pytest.fixture(scope="session")
def server(sandbox):
    return sandbox.add_cluster("posture", operator=False, garbage_collector=False)


class Site:
    """A namespace of a real cluster, which the portal knows as `dev-1`."""

    def __init__(self, portal, cluster):
        self.portal, self.cluster = portal, cluster
        self.namespace = f"payments-{secrets.token_hex(4)}"
        cluster.create_namespace(self.namespace)

    def token_under(self, **options):
        """Make an account under the generated roles."""
        roles = Roles(name=f"portal-{secrets.token_hex(4)}", **options)
        self.cluster.grant(roles)
        return self.cluster.issue_token(roles)

    def register(self, connection=None, **spec):
        cluster = documents.cluster("dev-1", live=self.cluster, connection=connection, **spec)
        return self.portal.apply("admin", cluster)

    def commit(self, name="db", **spec):
        return self.portal.commit(documents.mapping(name, namespace=self.namespace, **spec))

    def run_pass(self):
        async_to_sync(run_pass)(leases.claim(Cluster.objects.get(name="dev-1").id))
        return self.status().error

    def status(self, name="dev-1"):
        return Cluster.objects.get(name=name).status

    def deliver(self, name="db"):
        """Commit a mapping, make a pass, and return the delivery's state and cause."""
        self.commit(name)
        assert self.run_pass() == ""
        return Delivery.objects.values_list("state", "cause").get(mapping__name=name)

    def object(self, name="db"):
        return self.cluster.external_secret(self.namespace, name)


@pytest.fixture
def open_site(portal_without_clusters):
    Installation.objects.update(id=uuid.uuid4())
    return lambda cluster: Site(portal_without_clusters, cluster)


@pytest.fixture
def site(open_site, server):
    return open_site(server)


@pytest.fixture
def days_pass(monkeypatch):
    """Moves only the portal's clock, since no API server issues a token for under ten minutes."""

    def days_pass(days):
        real = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: real() + timedelta(days=days))

    return days_pass
