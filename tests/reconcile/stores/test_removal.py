"""When a managed store is removed, and when it is left in place."""

import pytest

from portal.documents.fields import Ref
from portal.fleet.models import Cluster
from portal.mappings import operations
from portal.stores.models import ManagedStore
from tests.reconcile.stores.support import (
    NAME,
    edit_store,
    end_delivery,
    passes,
    role,
    store,
    store_events,
    store_path,
)
from tests.stores.support import READER, grant, payments
from tests.support import documents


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
