from datetime import timedelta

import pytest

from portal.documents.fields import Ref
from portal.fleet.models import Credential
from portal.mappings import operations
from portal.mappings.models import Exposure, HeldObject
from portal.mappings.queries import deliveries_for
from portal.processes import wait_until
from tests.reconcile.scopes import in_both_scopes
from tests.support import documents
from tests.support.proxy import Proxy, answer

ESO_FINALIZER = "externalsecrets.external-secrets.io/externalsecret-cleanup"


def wait_for_the_garbage_collector(site):
    """It works in order, so once this later orphan has gone, it has dealt with the test's."""
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0" * 32}
    metadata = {"name": "canary", "namespace": site.namespace, "ownerReferences": [owner]}
    site.cluster.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    wait_until(lambda: site.secret("canary") is None, "the garbage collector")


@pytest.mark.parametrize("deletion_policy", ["Retain", "Delete", "Merge"])
def test_keep_leaves_the_secret_and_lists_it_as_a_retained_copy(site, deletion_policy):
    site.deliver(target={"deletionPolicy": deletion_policy})
    uid = site.object()["metadata"]["uid"]
    site.proxy.requests.clear()

    site.portal.commit_removal()
    site.settle("removed")
    wait_for_the_garbage_collector(site)

    assert site.object() is None
    assert site.values() == {"password": "first"}
    assert not site.secret()["metadata"].get("ownerReferences")
    *patches, delete = site.proxy.writes
    assert [patch.json()["spec"] for patch in patches] == (
        [] if deletion_policy == "Retain" else [{"target": {"deletionPolicy": "Retain"}}]
    )
    assert delete.json() == {"preconditions": {"uid": uid}, "propagationPolicy": "Orphan"}
    exposure = Exposure.objects.get()
    assert (exposure.retained_copy, exposure.valid_to is not None) == (True, True)


@in_both_scopes
def test_remove_is_not_done_until_the_secret_is_gone(site):
    site.deliver()
    secret_path = f"/api/v1/namespaces/{site.namespace}/secrets/db"
    site.cluster.api.patch(secret_path, {"metadata": {"finalizers": ["example.com/hold"]}})

    change = site.portal.commit_removal(secret="remove")
    site.pass_until(lambda: site.secret()["metadata"].get("deletionTimestamp"))
    site.run_pass()
    assert site.state() == ("removing", "")
    assert site.exposed() == [(site.key, "db")]

    site.cluster.api.patch(secret_path, {"metadata": {"finalizers": None}})
    delivery = site.settle("removed")

    assert (site.object(), site.secret(), site.exposed()) == (None, None, [])
    assert not Exposure.objects.get().retained_copy
    assert "Running pods hold its values" in delivery.detail
    [event] = site.events("delivery.remove")
    assert (event["change_id"], event["detail"]["secret_stays"]) == (str(change.id), False)


def test_remove_under_orphan_says_that_the_secret_stays_and_how_to_delete_it(site):
    site.deliver(target={"creationPolicy": "Orphan"})
    command = f"kubectl delete secret db --namespace {site.namespace}"

    change = site.portal.commit_removal(secret="remove")
    delivery = site.settle("removed")

    assert any(command in warning["message"] for warning in change.warnings)
    assert command in delivery.detail
    assert site.values() == {"password": "first"}
    assert Exposure.objects.get().retained_copy


def test_a_switch_to_owner_that_eso_ignored_does_not_claim_the_secret_gone(site):
    site.deliver(target={"creationPolicy": "Orphan"}, refreshPolicy="CreatedOnce")
    site.commit(refreshPolicy="CreatedOnce")
    site.settle("applied", "edit-ignored")

    site.portal.commit_removal(secret="remove")

    assert "kubectl delete secret" in site.settle("removed").detail
    assert site.secret()


def test_the_operators_finalizer_is_never_stripped(bare_site, monkeypatch):
    bare_site.commit()
    bare_site.run_pass()
    bare_site.edit({"metadata": {"finalizers": [ESO_FINALIZER]}})
    bare_site.portal.commit_removal()
    assert [write.method for write in bare_site.writes_in_passes(3)] == ["DELETE"]

    monkeypatch.setattr(
        "syncapp.engine.external_secrets.removing.OPERATOR_PATIENCE", timedelta(seconds=-5)
    )

    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("removing", "no-operator")
    assert ESO_FINALIZER in bare_site.object()["metadata"]["finalizers"]


def test_an_object_that_somebody_replaced_is_not_deleted(bare_site):
    bare_site.commit()
    bare_site.run_pass()
    bare_site.portal.commit_removal(secret="remove")
    replaced = []

    def replace_first(request):
        if request.method == "DELETE":
            bare_site.cluster.api.delete(bare_site.path())
            replaced.append(bare_site.plant("db", target="db"))

    bare_site.proxy.fault = replace_first
    bare_site.settle("removed")

    assert [bare_site.object()] == replaced


def test_a_destination_that_is_dropped_and_added_again_waits_for_its_removal(site):
    first = site.deliver()
    site.portal.commit_removal()
    site.commit()

    second = site.settle("synced")

    first.refresh_from_db()
    assert (first.state, second.uid != first.uid) == ("removed", True)
    assert site.values() == {"password": "first"}
    assert site.events("delivery.drift") == []


def test_a_secret_moves_to_another_mapping_without_being_deleted(site):
    site.deliver(target={"name": "shared"})
    uid = site.secret("shared")["metadata"]["uid"]
    site.portal.commit_removal()

    site.deliver("successor", target={"name": "shared"})

    assert site.secret("shared")["metadata"]["uid"] == uid


def test_a_failed_list_ends_no_delivery_and_deletes_nothing(site):
    site.deliver()
    site.portal.commit_removal(secret="remove")
    for spoiled in (answer(500), answer(404), (200, b"{}", {}), (200, b"<html>", {})):
        site.proxy.fault = lambda request, spoiled=spoiled: request.lists_objects and spoiled

        assert site.writes_in_passes() == []
        assert site.delivery().ended_at is None

    site.proxy.fault = lambda request: "secrets.io/v1" in request.path and answer(404)
    site.run_pass()
    assert site.state() == ("removing", "no-operator")
    assert site.secret()


@pytest.fixture
def by_label(site):
    site.register(labels={"tier": "a"})
    destination = {
        "environment": "dev",
        "namespace": site.namespace,
        "clusterLabels": {"tier": "a"},
    }
    site.deliver(destinations=[destination])
    return site


def test_a_relabelled_cluster_keeps_its_objects_until_somebody_chooses(by_label):
    site = by_label
    site.register(labels={"tier": "b"})

    assert site.writes_in_passes(2) == []
    assert site.state() == ("blocked", "held")

    site.portal.remove("admin", Ref("Delivery", str(site.delivery().id)), "remove")
    site.settle("removed")
    assert site.secret() is None


def test_relabelling_back_resumes_a_held_delivery(by_label):
    uid = by_label.delivery().uid
    by_label.register(labels={"tier": "b"})
    by_label.run_pass()

    by_label.register(labels={"tier": "a"})

    assert by_label.settle("synced").uid == uid


def test_a_withdrawn_grant_leaves_the_delivery_exposed_and_removable(site):
    site.deliver()
    site.portal.apply("admin", documents.tenant(backends=[]))

    assert site.writes_in_passes() == []
    assert (site.state(), site.exposed()) == (("blocked", "grant-withdrawn"), [(site.key, "db")])

    site.portal.commit_removal(secret="remove")
    site.settle("removed")
    assert (site.secret(), site.exposed()) == (None, [])


@in_both_scopes
def test_a_removed_cluster_finishes_its_removals_and_then_loses_its_credential(site):
    site.deliver()

    site.portal.remove("admin", Ref("Cluster", "dev-1"), "keep")
    assert Credential.objects.count() == 1
    site.settle("removed")

    assert (site.object(), site.values()) == (None, {"password": "first"})
    assert Credential.objects.count() == 0


def test_a_removed_tenants_secrets_go_as_chosen(site):
    site.deliver()

    site.portal.remove("admin", Ref("Tenant", "payments"), "remove")
    site.settle("removed")

    assert site.secret() is None


def test_a_cluster_that_is_gone_for_good_can_be_abandoned(site):
    site.deliver()
    site.proxy.fault = lambda request: answer(503)
    site.portal.remove("admin", Ref("Cluster", "dev-1"), "remove")
    site.run_pass()
    assert site.state() == ("unreachable", "not-observed")

    operations.abandon_cluster(site.portal.actor("admin"), "dev-1")

    assert site.state() == ("removed", "")
    assert Exposure.objects.get().retained_copy
    assert Credential.objects.count() == 0
    assert site.secret()


def test_with_one_cluster_offline_the_rest_confirm_and_the_portal_keeps_trying(site, bare_cluster):
    bare_cluster.create_namespace(site.namespace)
    with Proxy(bare_cluster) as proxy:
        site.portal.apply("admin", documents.cluster("dev-2", live=proxy))
        site.commit()
        site.run_pass("dev-2")
        site.pass_until(site.secret)
        proxy.fault = lambda request: answer(503)

        change = site.portal.commit_removal(secret="remove")
        site.run_pass("dev-2")
        site.pass_until(lambda: site.events("delivery.remove"))

        assert any("Running pods hold" in warning["message"] for warning in change.warnings)
        [left] = deliveries_for(site.portal.actor("payments-viewer"))
        assert (left.cluster.name, left.shown_state) == ("dev-2", "unreachable")
        assert site.exposed() == [(site.key, "db")]

        proxy.fault = None
        site.run_pass("dev-2")
        assert bare_cluster.external_secret(site.namespace, "db")["metadata"]["deletionTimestamp"]


def test_remove_does_not_claim_a_secret_that_eso_never_owned(site):
    site.deliver()
    site.portal.commit_removal(secret="keep")
    site.commit(key=f"{site.key}-absent")
    site.settle("failed", "key-missing")

    site.portal.commit_removal(secret="remove")

    assert "kubectl delete secret db" in site.settle("removed").detail
    assert site.values() == {"password": "first"}


@pytest.mark.parametrize("secret", ["keep", "remove"])
def test_an_object_that_another_tool_has_taken_over_is_left_to_it(bare_site, secret):
    bare_site.commit()
    bare_site.run_pass()
    bare_site.edit({"metadata": {"labels": {"argocd.argoproj.io/instance": "app"}}})

    bare_site.portal.commit_removal(secret=secret)

    assert bare_site.writes_in_passes(2) == []
    assert "Argo CD tracks the object now" in bare_site.settle("removed").detail
    assert Exposure.objects.get().retained_copy
    assert not HeldObject.objects.exists()
