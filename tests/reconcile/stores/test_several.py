"""A Secret that reads through two stores."""

from portal.stores.models import ManagedStore
from tests.stores.support import managed_vault
from tests.support import documents


def two_backends(site, second, **grant):
    grants = [{"name": name, "prefixes": ["payments/"]} for name in ("vault", "second")]
    second["metadata"]["name"] = "second"
    site.portal.apply("admin", second, documents.tenant(backends=[grants[0], grants[1] | grant]))
    return [
        {"secretKey": "a", "remoteRef": {"key": site.key, "property": "username"}},
        {
            "secretKey": "b",
            "backend": "second",
            "remoteRef": {"key": site.key, "property": "password"},
        },
    ]


def test_both_stores_give_their_keys_and_the_loss_of_the_second_shows(site):
    site.cluster.create_vault_store("own", namespace=site.namespace)
    store = {"existing": {"kind": "SecretStore", "name": "own"}}
    site.deliver(data=two_backends(site, documents.backend(store=store)))
    assert site.values() == {"a": "app", "b": "first"}

    collection = site.path().replace("externalsecrets/db", "secretstores")
    site.cluster.api.delete(f"{collection}/own")
    site.settle("failed", "store-missing")


def test_the_second_backends_managed_store_comes_first_and_goes_last(bare_site):
    site, identity = bare_site, {"role": "payments", "serviceAccount": "reader"}
    site.commit(data=two_backends(site, managed_vault(), identity=identity))
    site.run_pass()
    assert site.object() is None
    site.settle("applied")
    row = ManagedStore.objects.get()
    assert (row.backend.name, row.name) == ("second", "secret-portal-second")
    assert site.object()["spec"]["data"][1]["sourceRef"]["storeRef"]["name"] == row.name

    site.commit()
    site.pass_until(lambda: not ManagedStore.objects.exists())
