"""A rotation and a revocation, from a real Vault to a Secret in a real cluster."""

from portal.catalogue.policies import policies_for
from portal.catalogue.revoking import revoke_key
from portal.catalogue.uses import key_named
from tests.catalogue.support import visit
from tests.support import documents


def test_a_new_version_arrives_long_before_the_interval_and_a_revoked_key_leaves(site):
    admin, vault = site.portal.actor("admin"), {"server": site.vault.url, "mount": "secret"}
    token = site.vault.create_token(policies_for(admin, "vault")[0].text)
    catalogue = {"login": {"method": "token", "credential": token}}
    site.portal.apply("admin", documents.backend(vault=vault, catalogue=catalogue))
    site.deliver(refreshInterval="720h")
    visit()

    def has_confirmed(progress):
        [cluster] = key_named(admin, "vault", site.key).clusters
        return cluster.has_confirmed and cluster.counts == {progress: 1}

    site.vault.put(site.key, {"password": "second"})
    visit()
    assert not has_confirmed("refreshed")
    site.pass_until(lambda: has_confirmed("refreshed"))
    assert site.values() == {"password": "second"}

    revoke_key(admin, "vault", site.key)
    assert not has_confirmed("removed")
    site.pass_until(lambda: has_confirmed("removed") and site.secret() is None)
    assert site.object() is None
