import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal.documents.fields import Ref
from portal.fleet.models import Installation
from portal.mappings import operations
from portal.mappings.models import Delivery
from portal.tenants.models import Tenant
from syncapp.reconcile import passes
from tests.reconcile.scopes import in_both_scopes
from tests.support import documents


@in_both_scopes
def test_a_committed_mapping_becomes_a_secret(site):
    change = site.commit(target={"name": "db-credentials"})
    assert site.state() == ("pending", "")

    delivery = site.settle("synced")

    assert site.values("db-credentials") == {"password": "first"}
    assert site.object()["spec"]["data"][0]["remoteRef"]["key"] == f"secret/data/{site.key}"
    labels = site.object()["metadata"]["labels"]
    assert labels["app.kubernetes.io/managed-by"] == "secret-portal"
    assert labels["secret-portal/installation"] == str(Installation.objects.get().id)
    assert [t.state for t in delivery.transitions.order_by("id")] == [
        "pending",
        "applied",
        "synced",
    ]
    [write] = site.events("delivery.write")
    assert write["change_id"] == str(change.id)
    assert write["detail"]["uid"] == site.object()["metadata"]["uid"]


def test_the_portals_marks_stay_off_the_secret(site):
    site.deliver()

    metadata = site.secret()["metadata"]
    marks = [*metadata["labels"], *metadata["annotations"]]
    assert all(mark.startswith("reconcile.external-secrets.io/") for mark in marks)


@in_both_scopes
def test_an_edit_reaches_the_secret_and_ends_the_dropped_keys_exposure(site):
    site.deliver()
    other_key = f"{site.key}-other"
    site.vault.put(other_key, {"password": "second"})

    site.commit(key=other_key)
    assert site.exposed() == [(site.key, "db"), (other_key, "db")]
    site.settle("synced")

    assert site.values() == {"password": "second"}
    assert site.exposed() == [(other_key, "db")]
    assert site.events("delivery.drift") == []


def test_a_field_dropped_from_the_mapping_leaves_the_object(site):
    site.deliver(refreshPolicy="OnChange", refreshInterval="5m")

    site.deliver()

    assert "refreshPolicy" not in site.object()["spec"]
    assert site.events("delivery.drift") == []


def test_a_quiet_pass_makes_no_write_and_a_constant_number_of_queries(bare_site):
    def cost_of_quiet_pass():
        bare_site.run_pass()
        with CaptureQueriesContext(connection) as queries:
            assert bare_site.writes_in_passes() == []
        return len(queries), len(bare_site.proxy.requests)

    bare_site.commit()
    with_one = cost_of_quiet_pass()
    bare_site.portal.commit(*(bare_site.mapping(f"db-{n}") for n in range(60)))

    assert cost_of_quiet_pass() == with_one
    assert Delivery.objects.filter(state="applied").count() == 61


@pytest.mark.parametrize(
    ("name", "metadata", "whose"),
    [
        ("db", {}, "which the portal does not manage"),
        ("theirs", {}, "which the portal does not manage"),
        ("db", {"annotations": {"argocd.argoproj.io/tracking-id": "app"}}, "which Argo CD tracks"),
        ("db", {"labels": {"kustomize.toolkit.fluxcd.io/name": "app"}}, "which Flux tracks"),
        ("db", {"annotations": {"meta.helm.sh/release-name": "app"}}, "which Helm tracks"),
    ],
)
def test_somebody_elses_object_with_the_name_or_the_secret_blocks(bare_site, name, metadata, whose):
    theirs = bare_site.plant(name, target="db", **metadata)
    bare_site.commit()

    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("blocked", "name-taken")
    assert whose in bare_site.delivery().detail
    assert bare_site.object(name) == theirs

    bare_site.cluster.api.delete(bare_site.path(name))
    bare_site.settle("applied")


def test_an_object_created_between_the_list_and_the_write_is_not_taken_over(bare_site):
    planted = []

    def get_in_first(request):
        if request.is_write:
            planted.append(bare_site.plant("db", target="db"))

    bare_site.commit()
    bare_site.proxy.fault = get_in_first
    bare_site.run_pass()

    assert [bare_site.object()] == planted
    bare_site.settle("blocked", "name-taken")


def test_our_object_is_left_alone_once_another_tool_tracks_it(pushed):
    pushed.edit({"metadata": {"annotations": {"meta.helm.sh/release-name": "app"}}})
    pushed.commit(refreshInterval="5m")

    assert pushed.writes_in_passes() == []
    assert pushed.state() == ("blocked", "name-taken")


def test_nothing_is_written_if_the_grant_goes_between_approval_and_push(bare_site):
    bare_site.commit()
    bare_site.portal.apply("admin", documents.tenant(backends=[]))

    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("blocked", "grant-withdrawn")

    bare_site.portal.apply("admin", documents.tenant())
    bare_site.settle("applied")


def test_the_worker_checks_grants_itself(bare_site):
    bare_site.commit()
    Tenant.objects.filter(name="payments").update(document=documents.tenant(namespaces=[]))

    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("blocked", "grant-withdrawn")


@pytest.mark.parametrize(
    "target", [Ref("Cluster", "dev-1"), Ref("Tenant", "payments"), operations.INSTALLATION], ids=str
)
def test_a_pause_stops_writes_and_removals_but_not_reading(site, target):
    admin = site.portal.actor("admin")
    site.deliver("steady")
    site.deliver("leaving")
    operations.set_paused(admin, target, paused=True)
    site.commit()
    site.portal.commit_removal("leaving")

    assert site.writes_in_passes(2) == []
    assert site.state() == ("blocked", "paused")
    assert site.state("leaving") == ("removing", "paused")
    assert site.state("steady") == ("synced", "")

    operations.set_paused(admin, target, paused=False)
    site.settle("synced")
    site.settle("removed", name="leaving")


def test_pausing_one_tenant_does_not_stop_another(bare_site):
    operations.set_paused(bare_site.portal.actor("admin"), Ref("Tenant", "search"), paused=True)
    bare_site.commit()

    assert len(bare_site.writes_in_passes()) == 1


def test_a_cluster_registered_for_named_namespaces_is_asked_only_about_those(site):
    site.register(namespaces=[site.namespace])
    site.commit("outside", namespace="payments-elsewhere")

    site.deliver()

    assert site.state("outside") == ("blocked", "out-of-scope")
    paths = [r.path for r in site.proxy.requests if "externalsecrets" in r.path]
    assert all(f"/namespaces/{site.namespace}/" in path for path in paths)


def test_a_commit_during_a_pass_keeps_its_state_and_causes_another_pass(bare_site, monkeypatch):
    record = passes.recording.record

    def commit_first(lease, work, outcomes):
        if any(outcome.events for outcome in outcomes):
            bare_site.commit(refreshInterval="5m")
        return record(lease, work, outcomes)

    bare_site.commit()
    with monkeypatch.context() as patch:
        patch.setattr(passes.recording, "record", commit_first)
        bare_site.run_pass()

    assert bare_site.state() == ("pending", "")
    assert (bare_site.status().due_at - bare_site.status().observed_at).total_seconds() < 20
    bare_site.settle("applied")
    assert [e["detail"]["revision"] for e in bare_site.events("delivery.write")] == [1, 2]


def test_a_single_change_is_among_the_first_writes_of_a_big_import(bare_site):
    bare_site.cluster.create_namespace("search")
    bare_site.portal.commit(*(bare_site.mapping(f"import-{n}") for n in range(150)))
    bare_site.portal.commit(documents.mapping(bare_site.namespace, "search"))
    bare_site.commit("urgent")

    first = [write.json()["metadata"]["name"] for write in bare_site.writes_in_passes()][:60]

    assert {bare_site.namespace, "urgent"} <= set(first)
