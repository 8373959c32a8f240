"""Writing managed stores to a real API server."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from portal.documents.fields import Ref
from portal.fleet.models import ClusterStatus
from portal.mappings import operations
from portal.stores.models import ManagedStore
from syncapp.engine.stores import deciding
from syncapp.reconcile.stores.upkeep import StoreUpkeep
from tests.reconcile.scopes import in_both_scopes
from tests.reconcile.stores.support import (
    NAME,
    OTHER_ROLE,
    end_delivery,
    passes,
    role,
    store,
    store_events,
)
from tests.stores.support import READER, grant, managed_vault, payments
from tests.support import documents
from tests.support.proxy import answer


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


def pause(site, ref, paused=True):
    operations.set_paused(site.portal.actor("admin"), ref, paused=paused)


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
