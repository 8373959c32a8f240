"""Each release's CRDs against each kind of store that the portal writes."""

from datetime import timedelta

from portal.stores.models import ManagedStore
from syncapp.engine.stores import deciding
from tests.reconcile.stores.support import (
    passes,
    store_events,
)
from tests.stores.support import READER, grant, managed_aws, managed_ibm, managed_vault, payments


def every_kind_of_store(site):
    vault = {"server": "https://vault.example", "mount": "kv", "version": "v1", "namespace": "a"}
    everything = {"authMount": "k8s/${cluster}", "audience": "vault", "controllerClass": "own"}
    yield managed_vault("plain"), {"role": "payments"}, "payments/"
    yield (
        managed_vault("full", everything, vault=vault | {"caData": site.cluster.ca_pem}),
        READER,
        "payments/",
    )
    yield managed_aws("irsa"), READER, "payments/"
    assumed = {"role": "arn:aws:iam::111122223333:role/team/payments", "externalId": "id-1"}
    yield managed_aws("assumed", "aws-parameter-store"), assumed, "/payments/"
    yield managed_ibm("key"), {"apiKeySecret": {"name": "ibm-key"}}, "payments/kv/"
    endpoint = {"iamEndpoint": "https://private.iam.cloud.ibm.com"}
    yield managed_ibm("profile", endpoint), {"trustedProfile": "payments"}, "payments/kv/"


def test_all_three_releases_accept_every_kind_of_store(open_site, sandbox, monkeypatch, request):
    monkeypatch.setattr(deciding, "_VALIDATION_TIME", timedelta())
    options = {"eso_release": "0.9.20", "operator": False, "garbage_collector": False}
    site = open_site(sandbox.add_cluster("stores", **options))
    request.addfinalizer(lambda: sandbox.remove_cluster("stores"))
    kinds = {
        backend["metadata"]["name"]: (backend, *rest)
        for backend, *rest in every_kind_of_store(site)
    }
    grants = [grant(name, identity, prefixes=[p]) for name, (_, identity, p) in kinds.items()]
    site.portal.apply("admin", *(kind[0] for kind in kinds.values()), payments(*grants))

    for number, release in enumerate(("0.9.20", "0.16.2", "2.9.0"), start=1):
        site.cluster.install_crds(release)
        assert passes(site, 2) == []  # An upgrade rewrites nothing.
        site.cluster.create_namespace(namespace := f"payments-{number}")
        for name, (_, _, prefix) in kinds.items():
            site.commit(f"{name}-{number}", backend=name, namespace=namespace, key=f"{prefix}db")
        passes(site)
        states = list(ManagedStore.objects.values_list("state", "detail"))
        assert states == [("unproven", "")] * len(kinds) * number
    assert set(store_events(site)) == {"store.write"}
