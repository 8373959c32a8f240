"""A tenant's own identity, from the generated role to a real Vault."""

import secrets

import pytest

from portal.stores.models import ManagedStore
from portal.stores.queries import prerequisites_for, scopes_of
from portal.tenants.models import Tenant
from syncapp.sandbox import vault_login
from tests.reconcile.stores.support import (
    NAME,
    OTHER_ROLE,
)
from tests.stores.support import grant, managed_vault, payments


@pytest.fixture
def trusted(site):
    """The sandbox Vault has the generated policy and role, and the namespace its account."""
    mount = f"login-{secrets.token_hex(4)}"
    vault_login.trust_cluster(site.vault, site.cluster, f"{mount}-dev-1")
    backend = managed_vault(
        managed={"authMount": mount + "-${cluster}", "audience": "vault"},
        vault={"server": site.vault.url, "mount": site.vault.mount},
    )
    site.portal.apply("admin", backend, payments(grant(environments=["dev"])))
    site.change = site.commit()
    for scope in scopes_of(Tenant.objects.get(name="payments")):
        vault_login.admit(site.vault, scope)
    needed = prerequisites_for(site.portal.actor("payments-viewer"), "payments")
    site.account = next(n.manifest for n in needed if n.namespace == site.namespace)
    return site


def test_a_tenant_reads_vault_under_its_own_identity_and_no_further(trusted):
    site = trusted
    site.cluster.api.create(site.account)
    delivery = site.settle("synced")
    assert site.values() == {"password": "first"}
    assert ManagedStore.objects.get().state == "ready"
    assert [(s["name"], s["health"]) for s in site.status().stores] == [(NAME, "ready")]
    assert "failed" not in delivery.transitions.values_list("state", flat=True)

    # The portal's grant now reaches further than the policy that Vault has.
    site.vault.put("search/dev/index", {"password": "theirs"})
    wider = grant(prefixes=["payments/dev/", "search/dev/"], shared=True)
    site.portal.apply("admin", payments(wider))
    site.commit("theirs", key="search/dev/index")
    site.settle("failed", "access-denied", name="theirs")

    # ESO does not read again when a store changes, so the portal asks it to.
    site.portal.apply("admin", payments(wider | {"identity": OTHER_ROLE}))
    site.pass_until(lambda: site.state()[0] == "failed")
    assert site.values() == {"password": "first"}


def test_a_store_without_its_service_account_says_so_and_then_recovers(trusted):
    site = trusted
    assert "store-needs-object" in [warning["code"] for warning in site.change.warnings]
    site.settle("failed", "store-not-ready")
    assert ManagedStore.objects.get().state == "not-ready"
    site.cluster.api.create(site.account)
    site.settle("synced")
