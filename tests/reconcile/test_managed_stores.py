"""Managed stores on a real API server."""

import secrets
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from portal.fleet.models import Cluster, ClusterStatus
from portal.manifests.fields import Ref
from portal.mappings import operations
from portal.refusals import Conflict
from portal.stores.models import ManagedStore
from portal.stores.operations import overwrite_store
from portal.stores.queries import prerequisites_for, scopes_of
from portal.tenants.models import Tenant
from syncapp.reconcile.stores import deciding
from syncapp.reconcile.stores.upkeep import StoreUpkeep
from syncapp.sandbox import vault_login
from syncapp.sandbox.api import resource_path
from tests.reconcile.scopes import in_both_scopes
from tests.stores.support import READER, grant, managed_aws, managed_ibm, managed_vault, payments
from tests.support import documents
from tests.support.proxy import answer

NAME = "secret-portal-vault"
OTHER_ROLE = READER | {"role": "other"}


def store_path(site, name=NAME):
    return resource_path(site.cluster.eso_api_version, "SecretStore", site.namespace, name)


def store(site, name=NAME):
    return site.cluster.api.get(store_path(site, name))


def role(site):
    return store(site)["spec"]["provider"]["vault"]["auth"]["kubernetes"]["role"]


def edit_store(site, changes):
    site.cluster.api.patch(store_path(site), changes, field_manager="kubectl-edit")


def plant_store(site, **metadata):
    provider = {"vault": {"server": "https://theirs.example", "auth": {"tokenSecretRef": {}}}}
    return site.cluster.api.create(
        {
            "apiVersion": site.cluster.eso_api_version,
            "kind": "SecretStore",
            "metadata": {"name": NAME, "namespace": site.namespace, **metadata},
            "spec": {"provider": provider},
        }
    )


def store_events(site):
    return [e["action"] for e in site.portal.events(object_kind="SecretStore")]


def passes(site, count=4):
    """Run passes with no rest between tries, and return what they wrote."""
    site.proxy.requests.clear()
    for _ in range(count):
        ManagedStore.objects.update(retry_at=None)
        site.run_pass()
    return [(write.method, write.path.split("?")[0].split("/")[6]) for write in site.proxy.writes]


def pause(site, ref, paused=True):
    operations.set_paused(site.portal.actor("admin"), ref, paused=paused)


@pytest.fixture
def managed(bare_site, monkeypatch):
    monkeypatch.setattr(deciding, "_VALIDATION_TIME", timedelta())  # No operator runs here.
    bare_site.portal.apply("admin", managed_vault(), payments())
    return bare_site


@pytest.fixture
def written(managed):
    managed.commit()
    managed.settle("applied")
    return managed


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


@in_both_scopes
def test_a_store_is_written_first_and_removed_last(managed):
    site = managed
    site.commit()
    site.commit("cache")
    assert passes(site) == [("PATCH", "secretstores"), *[("PATCH", "externalsecrets")] * 2]
    assert site.object()["spec"]["secretStoreRef"] == {"kind": "SecretStore", "name": NAME}
    assert store(site)["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "secret-portal"
    (event,) = site.events("store.write")
    assert (event["tenant"], event["detail"]["identity"]["role"]) == ("payments", "payments-dev")

    # No garbage collector runs here, so a deleted ExternalSecret lingers until its finalizer goes.
    for name in ("db", "cache"):
        site.portal.commit_removal(name)
        assert passes(site) == [("DELETE", "externalsecrets")]
        site.edit({"metadata": {"finalizers": None}}, name)
    assert passes(site) == [("DELETE", "secretstores")]
    assert store_events(site) == ["store.write", "store.remove"]
    assert (store(site), ManagedStore.objects.count()) == (None, 0)


def end_delivery(site):
    site.portal.commit_removal()
    site.run_pass()
    site.edit({"metadata": {"finalizers": None}})
    site.run_pass()


def test_a_quiet_pass_writes_nothing_and_costs_the_same_for_more_stores(written):
    def cost():
        with CaptureQueriesContext(connection) as queries:
            assert written.writes_in_passes() == []
        return len(queries), len(written.proxy.requests)

    passes(written)
    for_one = cost()
    for number in range(3):
        written.cluster.create_namespace(namespace := f"{written.namespace}-{number}")
        written.commit(f"more-{number}", namespace=namespace)
    passes(written)
    assert ManagedStore.objects.exclude(uid="").count() == 4
    assert cost() == for_one


def test_a_new_identity_or_class_makes_the_cluster_due_and_refreshes(written):
    ClusterStatus.objects.update(due_at=timezone.now() + timedelta(hours=1))
    written.portal.apply("admin", payments(grant(identity=OTHER_ROLE, controllerClass="theirs")))
    assert written.status().due_at <= timezone.now()
    assert passes(written) == [("PATCH", "secretstores"), ("PATCH", "externalsecrets")]
    assert (role(written), store(written)["spec"]["controller"]) == ("other", "theirs")
    assert "force-sync" in written.object()["metadata"]["annotations"]
    assert store_events(written) == ["store.write", "store.write"]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        (
            {"spec": {"provider": {"vault": {"server": "https://elsewhere.example"}}}},
            "vault.server",
        ),
        ({"spec": {"provider": {"vault": {"namespace": "elsewhere"}}}}, "vault.namespace"),
        ({"spec": {"controller": "elsewhere"}}, "spec.controller"),
        ({"metadata": {"labels": None}}, "secret-portal/installation"),
        ({"metadata": {"annotations": None}}, "secret-portal/digest"),
    ],
)
def test_drift_is_recorded_by_field_and_repaired(written, changes, field):
    before = store(written)
    edit_store(written, changes)
    passes(written)
    after = store(written)
    assert after["spec"] == before["spec"]
    assert all(after["metadata"][k] == before["metadata"][k] for k in ("labels", "annotations"))
    assert store_events(written) == ["store.write", "store.drift", "store.restore"]
    assert field in str(written.events("store.drift")[0]["detail"]["fields"])
    assert "elsewhere" not in str(written.portal.events())
    assert passes(written) == []


def test_other_labels_are_no_drift_and_survive_a_write(written):
    edit_store(written, {"metadata": {"labels": {"team": "payments"}}})
    assert passes(written) == []
    written.portal.apply("admin", payments(grant(identity=OTHER_ROLE)))
    passes(written)
    assert (role(written), store(written)["metadata"]["labels"]["team"]) == ("other", "payments")


def test_a_deleted_store_comes_back(written):
    written.cluster.api.delete(store_path(written))
    passes(written)
    assert role(written) == "payments-dev"
    assert store_events(written) == ["store.write", "store.drift", "store.write", "store.restore"]


def test_where_drift_is_only_reported_an_admin_overwrites(written):
    site, admin = written, written.portal.actor("admin")
    site.register(drift="report")
    with pytest.raises(Conflict):
        overwrite_store(admin, ManagedStore.objects.get().id)
    for _ in range(2):  # One overwrite does not cover the same edit made again.
        edit_store(site, {"spec": {"controller": "by-hand"}})
        assert passes(site) == []
        assert site.state() == ("blocked", "drifted")
        assert "kubectl-edit: spec.controller" in site.delivery().detail
        overwrite_store(admin, ManagedStore.objects.get().id)
        site.settle("applied")
        passes(site)
        assert "controller" not in store(site)["spec"]


@pytest.mark.parametrize("labels", [{}, {"secret-portal/installation": "another"}])
def test_somebody_elses_store_is_neither_used_nor_touched(managed, labels):
    theirs = plant_store(managed, labels=labels)
    managed.commit()
    assert passes(managed) == []
    assert managed.state() == ("blocked", "name-taken")
    managed.portal.commit_removal()
    assert passes(managed) == []
    assert (store(managed), store_events(managed)) == (theirs, [])


def test_a_store_that_appears_during_a_pass_is_not_taken_over(managed, monkeypatch):
    act = StoreUpkeep.act
    monkeypatch.setattr(StoreUpkeep, "act", lambda self: plant_store(managed) and act(self))
    managed.commit()
    managed.run_pass()
    monkeypatch.setattr(StoreUpkeep, "act", act)
    managed.settle("blocked", "name-taken")
    assert store(managed)["spec"]["provider"]["vault"]["server"] == "https://theirs.example"


def test_deliveries_wait_for_a_store_that_cannot_be_written(managed):
    managed.namespace += "-later"
    managed.commit()
    assert set(passes(managed)) == {("PATCH", "secretstores")}
    assert managed.state() == ("blocked", "namespace-missing")
    ManagedStore.objects.update(retry_at=timezone.now() + timedelta(minutes=1))
    assert managed.writes_in_passes(2) == []
    managed.cluster.create_namespace(managed.namespace)
    assert passes(managed) == [("PATCH", "secretstores"), ("PATCH", "externalsecrets")]
    assert managed.state() == ("applied", "")


@pytest.mark.parametrize("ref", [Ref("Cluster", "dev-1"), Ref("Tenant", "payments")])
def test_a_pause_stops_writing_and_removing(written, ref):
    pause(written, ref)
    written.portal.apply("admin", payments(grant(identity=OTHER_ROLE)))
    assert passes(written) == []
    assert written.state() == ("blocked", "paused")
    pause(written, ref, paused=False)
    end_delivery(written)
    pause(written, ref)
    assert passes(written) == []
    pause(written, ref, paused=False)
    assert passes(written) == [("DELETE", "secretstores")]


def test_a_store_stays_for_an_object_that_the_portal_does_not_manage(written):
    written.plant("theirs", "theirs")
    reference = {"storeRef": {"kind": "SecretStore", "name": NAME}}
    entry = {"extract": {"key": written.key}, "sourceRef": reference}
    written.edit({"spec": {"dataFrom": [entry]}}, "theirs")
    end_delivery(written)
    assert passes(written) == []
    edit_store(written, {"spec": {"controller": "by-hand"}})
    assert passes(written) == []
    assert store_events(written) == ["store.write", "store.drift"]
    assert "unrepaired" in ManagedStore.objects.get().detail
    written.cluster.api.delete(written.path("theirs"))
    assert passes(written) == [("DELETE", "secretstores")]


def test_a_store_that_the_database_has_lost_is_never_removed(managed):
    with managed.lost_in_a_restore():
        managed.commit()
        managed.settle("applied")
    assert passes(managed) == []
    assert store(managed)


def test_a_write_whose_worker_died_is_recorded_once(managed):
    managed.commit()
    for identity in (READER, OTHER_ROLE):
        managed.portal.apply("admin", payments(grant(identity=identity)))
        with managed.lost_in_a_restore():
            managed.run_pass()
        assert ("PATCH", "secretstores") not in passes(managed)
    assert store_events(managed) == ["store.write", "store.write"]


def test_from_existing_to_managed_and_back(pushed, monkeypatch):
    site = pushed
    monkeypatch.setattr(deciding, "_VALIDATION_TIME", timedelta())
    change = site.portal.apply("admin", managed_vault())
    assert "no-identity" in [warning["code"] for warning in change.warnings]
    assert passes(site) == []
    assert site.state() == ("blocked", "no-identity")

    site.portal.apply("admin", payments())
    assert passes(site) == [("PATCH", "secretstores"), ("PATCH", "externalsecrets")]
    site.portal.apply("admin", documents.backend())
    assert passes(site) == [("PATCH", "externalsecrets"), ("DELETE", "secretstores")]
    assert site.object()["spec"]["secretStoreRef"]["kind"] == "ClusterSecretStore"


def test_a_store_that_the_backend_now_names_as_existing_is_left(written):
    existing = {"existing": {"kind": "SecretStore", "name": NAME}}
    written.portal.apply("admin", documents.backend(store=existing))
    end_delivery(written)
    assert passes(written) == []
    assert store_events(written) == ["store.write", "store.release"]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [(grant(identity=None), "no-identity"), (grant(prefixes=["other/"]), "grant-withdrawn")],
)
def test_a_withdrawn_identity_or_grant_removes_nothing(written, rest, cause):
    written.portal.apply("admin", payments(rest))
    assert passes(written) == []
    assert (written.state(), role(written)) == (("blocked", cause), "payments-dev")


@pytest.mark.parametrize(
    ("tenant", "cause"),
    [(payments(grant(identity=None)), "no-identity"), (payments(namespaces=[]), "grant-withdrawn")],
)
def test_a_store_that_is_left_in_place_says_what_it_is_now(written, tenant, cause):
    def shown():
        assert passes(written, 2) == []
        row = ManagedStore.objects.get()
        assert (row.state, row.cause) == ("blocked", cause)
        return row.detail

    change = written.portal.apply("admin", tenant)
    assert "store-left-in-place" in [warning["code"] for warning in change.warnings]
    assert "keeps the identity that it had, and the operator can read" in shown()
    edit_store(written, {"spec": {"controller": "by-hand"}})
    assert "was edited by kubectl-edit" in shown()
    written.cluster.api.delete(store_path(written))
    assert "was deleted" in shown()
    assert store_events(written) == ["store.write", "store.drift", "store.drift"]

    written.portal.apply("admin", payments())
    passes(written)
    assert (role(written), written.state()) == ("payments-dev", ("applied", ""))


def test_a_token_that_only_lists_stores_serves_existing_ones_and_says_what_it_lacks(bare_site):
    site = bare_site
    site.proxy.fault = lambda r: answer(403) if r.is_write and "/secretstores" in r.path else None
    site.commit()
    assert passes(site) == [("PATCH", "externalsecrets")]
    before = site.object()

    other = managed_vault("own", vault={"server": "https://other.example", "mount": "kv"})
    site.portal.apply("admin", other, payments(grant(identity=None), grant("own")))
    site.commit("cache", backend="own")
    assert set(passes(site)) == {("PATCH", "secretstores")}
    assert site.state("cache") == ("pending", "write-failed")
    assert "token may not write" in site.delivery("cache").detail
    assert (site.state(), site.object()) == (("applied", ""), before)

    site.portal.commit_removal("cache")
    assert passes(site) == []
    assert not ManagedStore.objects.exists()


def test_a_namespaces_next_tenant_never_shares_a_store_with_the_last(written):
    site, namespaces = written, [{"environment": "dev", "names": [written.namespace]}]
    search = grant(identity=READER | {"role": "search"}, prefixes=["search/"])
    site.portal.apply(
        "admin",
        payments(namespaces=[]),
        documents.tenant("search", namespaces=namespaces, backends=[search]),
    )
    site.portal.commit(documents.mapping("index", "search", namespace=site.namespace))
    assert passes(site) == []
    assert site.state("index") == ("blocked", "name-taken")
    end_delivery(site)
    site.settle("applied", name="index")
    assert (role(site), ManagedStore.objects.get().tenant.name) == ("search", "search")
    assert store_events(site) == ["store.write", "store.write"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_draining_cluster_keeps_its_credential_until_its_stores_are_settled(written, is_shared):
    site = written
    if is_shared:
        site.plant("theirs", "theirs")
        site.edit({"spec": {"secretStoreRef": {"kind": "SecretStore", "name": NAME}}}, "theirs")
    site.portal.remove("admin", Ref("Cluster", "dev-1"), "keep")
    site.run_pass()
    site.edit({"metadata": {"finalizers": None}})
    site.pass_until(lambda: not Cluster.objects.get().is_draining)
    assert store_events(site)[-1] == ("store.release" if is_shared else "store.remove")
    assert bool(store(site)) == is_shared


def test_abandoning_a_cluster_forgets_its_stores(written):
    written.portal.remove("admin", Ref("Cluster", "dev-1"), "keep")
    operations.abandon_cluster(written.portal.actor("admin"), "dev-1")
    assert not Cluster.objects.get().is_draining
    assert not ManagedStore.objects.exists()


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
