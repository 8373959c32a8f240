"""Generator objects, and values that stay."""

import pytest

from portal.documents.generators import API_VERSION
from portal.mappings import operations
from portal.processes import wait_until
from portal.stores.models import ManagedStore
from portal.stores.operations import overwrite_store
from syncapp.sandbox.api import path_of, resource_path
from tests.inventory.live import adopt, plant_synced, reasons, warnings
from tests.reconcile.scopes import in_both_scopes
from tests.support import documents
from tests.support.proxy import answer

PASSWORD = {"generate": {"password": {"length": 32, "symbols": 0}}}
ALONE = {"backend": None, "data": None, "dataFrom": [PASSWORD]}


@pytest.fixture
def site(site):
    site.portal.apply("admin", documents.tenant(generators=["password", "uuid", "sshKey"]))
    return site


def generators(site, kind="Password"):
    return site.cluster.api.items(resource_path(API_VERSION, kind, site.namespace))


def delete_and_restore(site):
    uid = site.object()["metadata"]["uid"]
    site.cluster.api.delete(site.path())
    site.pass_until(lambda: site.delivery().uid not in (uid, "") and site.state() == ("synced", ""))


@in_both_scopes
def test_each_kind_is_made_in_the_cluster_and_its_object_goes_with_the_mapping(site):
    renamed = PASSWORD | {"rewrite": [{"transform": {"template": "DB_PASSWORD"}}]}
    others = [{"generate": {"uuid": {}}}, {"generate": {"sshKey": {"keyType": "ed25519"}}}]
    site.deliver(**ALONE | {"dataFrom": [renamed, *others]})

    values = site.values()
    assert sorted(values) == ["DB_PASSWORD", "privateKey", "publicKey", "uuid"]
    assert len(values["DB_PASSWORD"]) == 32
    assert values["publicKey"].startswith("ssh-ed25519 ")
    assert values["DB_PASSWORD"] not in str(site.portal.events())
    assert len(site.events("generator.write")) == 3
    assert site.writes_in_passes(2) == []

    site.portal.commit_removal()
    site.pass_until(lambda: not ManagedStore.objects.exists())
    assert [generators(site, kind) for kind in ("Password", "UUID", "SSHKey")] == [[]] * 3
    assert site.values() == values


def test_a_password_stays_through_all_but_the_steps_that_its_page_gives(site, client):
    spec = {"data": [{"secretKey": "user", "remoteRef": {"key": site.key, "property": "username"}}]}
    site.deliver(**spec, dataFrom=[PASSWORD])
    first = site.values()

    site.vault.put(site.key, {"username": "rotated"})
    operations.refresh_cluster(site.portal.actor("admin"), "dev-1")
    site.edit({"metadata": {"annotations": {"force-sync": "1"}}})
    site.deliver(**spec, dataFrom=[PASSWORD], description="Edited")
    delete_and_restore(site)
    site.edit({"spec": {"refreshPolicy": "Periodic", "refreshInterval": "1s"}})
    site.pass_until(lambda: site.object()["spec"]["refreshPolicy"] == "CreatedOnce")
    site.commit(**spec, dataFrom=[{"generate": {"password": {"length": 16}}}])
    site.settle("applied", "edit-ignored")
    assert site.values() == first

    client.force_login(site.portal.user("payments-viewer"))
    page = client.get("/tenants/payments/mappings/db/").text
    assert f"kubectl delete secret db -n {site.namespace} &amp;&amp; kubectl delete ext" in page
    site.cluster.api.delete(path_of(site.secret()))
    delete_and_restore(site)
    assert (len(site.values()["password"]), site.values()["user"]) == (16, "rotated")
    site.pass_until(lambda: len(generators(site)) == 1)


def test_a_deleted_or_edited_generator_is_repaired_unless_drift_is_only_reported(site):
    site.deliver(**ALONE)
    [generator], first = generators(site), site.values()
    weaken = {"spec": {"length": 4}}

    site.cluster.api.delete(path_of(generator))
    site.pass_until(lambda: generators(site))
    site.cluster.api.patch(path_of(generator), weaken, field_manager="kubectl-edit")
    site.pass_until(lambda: generators(site)[0]["spec"]["length"] == 32)
    assert "by kubectl-edit: spec.length" in site.events("generator.drift")[-1]["detail"]["finding"]

    site.register(drift="report")
    site.cluster.api.patch(path_of(generator), weaken, field_manager="kubectl-edit")
    site.settle("blocked", "drifted")
    overwrite_store(site.portal.actor("admin"), ManagedStore.objects.get().id)
    site.settle("synced")
    assert (generators(site)[0]["spec"]["length"], site.values()) == (32, first)


def test_a_withdrawn_grant_blocks_and_removes_nothing(site):
    site.deliver(**ALONE)
    site.portal.apply("admin", documents.tenant())
    site.settle("blocked", "grant-withdrawn")
    assert site.values()
    assert generators(site)


def test_an_old_role_holds_the_delivery_back_and_says_why(site):
    site.proxy.fault = lambda request: "/passwords" in request.path and answer(403)
    site.commit(**ALONE)
    assert "Apply the roles again" in site.settle("pending", "write-failed").detail
    assert site.object() is None


def test_adoption_keeps_a_generated_value_and_refuses_one_that_rotates(site):
    metadata = {"name": "own", "namespace": site.namespace}
    spec = {"length": 20, "digits": 2, "symbols": 0, "noUpper": False, "allowRepeat": True}
    site.cluster.api.create(
        {"apiVersion": API_VERSION, "kind": "Password", "metadata": metadata, "spec": spec}
    )
    reference = {"apiVersion": API_VERSION, "kind": "Password", "name": "own"}
    source = [{"sourceRef": {"generatorRef": reference}}]
    plant_synced(site, dataFrom=source, refreshInterval="0")
    plant_synced(site, "rotating", dataFrom=source)
    wait_until(site.values, "the Secret")

    adoption = adopt(site)
    before = site.values()
    site.settle("synced")

    assert reasons(adoption) == {"rotating": "would-regenerate"}
    assert "generated-value-kept" in warnings(adoption.change)
    assert site.values() == before
    assert site.object()["spec"]["target"]["immutable"]
    assert sorted(g["spec"]["length"] for g in generators(site)) == [20, 20]
