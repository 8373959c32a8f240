"""Each release's CRDs against each kind of store that the portal writes."""

from datetime import timedelta

from portal.providers import PROVIDERS
from portal.stores.models import ManagedStore
from syncapp.engine.stores import deciding
from tests.reconcile.stores.support import (
    passes,
    store,
    store_events,
)
from tests.stores.support import (
    IBM_URL,
    ON_AZURE,
    ON_GCP,
    POOL,
    READER,
    grant,
    managed_aws,
    managed_azure,
    managed_gcp,
    managed_ibm,
    managed_vault,
    payments,
)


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


def test_the_newest_release_accepts_stores_for_gcp_and_azure(bare_site, monkeypatch):
    monkeypatch.setattr(deciding, "_VALIDATION_TIME", timedelta())
    federated = {"workloadIdentityProvider": f"{POOL}/providers/${{cluster}}"}
    kinds = {
        "gke": (managed_gcp("gke"), ON_GCP),
        "federated": (managed_gcp("federated", federated), ON_GCP),
        "azure": (managed_azure(), ON_AZURE),
        "china": (managed_azure("china", url="https://acme.vault.azure.cn"), ON_AZURE),
    }
    grants = [grant(name, identity, prefixes=["pay--"]) for name, (_, identity) in kinds.items()]
    bare_site.portal.apply("admin", *(backend for backend, _ in kinds.values()), payments(*grants))
    for name in kinds:
        bare_site.commit(name, backend=name, key="pay--db")

    passes(bare_site, 2)

    assert list(ManagedStore.objects.values_list("state", "detail")) == [("unproven", "")] * 4
    assert passes(bare_site, 2) == []  # The defaults that the CRD adds are no drift.
    assert set(store_events(bare_site)) == {"store.write"}


def test_an_ibm_store_without_a_token_location_is_left_as_it_was_written(bare_site, monkeypatch):
    def log_in():
        return store(bare_site, "secret-portal-ibm")["spec"]["provider"]["ibm"]["auth"][
            "containerAuth"
        ]

    def use_profile(name):
        identity = grant("ibm", {"trustedProfile": name}, prefixes=["payments/"])
        bare_site.portal.apply("admin", managed_ibm(), payments(identity))

    monkeypatch.setattr(deciding, "_VALIDATION_TIME", timedelta())
    use_profile("payments")
    bare_site.commit(backend="ibm", key="payments/kv/db")
    with monkeypatch.context() as earlier_release:
        former = {
            "ibm": {"serviceUrl": IBM_URL, "auth": {"containerAuth": {"profile": "payments"}}}
        }
        earlier_release.setattr(
            PROVIDERS["ibm-secrets-manager"], "store_provider", lambda *_: former
        )
        earlier_release.setattr(
            PROVIDERS["ibm-secrets-manager"], "former_store_provider", lambda *_: None
        )
        passes(bare_site, 3)

    assert (passes(bare_site, 2), log_in()) == ([], {"profile": "payments"})
    use_profile("renamed")
    passes(bare_site)
    assert log_in() == {"profile": "renamed", "tokenLocation": "/var/run/secrets/tokens/sa-token"}
