import pytest

from portal.changes.models import Change
from portal.inventory import adopting
from portal.inventory.models import UnmanagedSecret
from portal.inventory.releasing import release
from portal.inventory.wakeups import ADOPTION_JOB
from portal.mappings.models import Mapping
from portal.refusals import Conflict
from tests.inventory.live import (
    ARGO,
    adopt,
    as_workloads_see,
    plant,
    plant_synced,
    reasons,
    survey,
    warnings,
)
from tests.reconcile.scopes import in_both_scopes
from tests.support import documents
from tests.support.jobs import run_due_jobs
from tests.support.proxy import answer

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def needs_approval(site):
    site.portal.apply("admin", documents.environment("dev", approvals=1))


def destinations(name):
    spec = Mapping.objects.live().get(name=name).parsed.spec
    return sorted(destination.cluster for destination in spec.destinations)


@in_both_scopes
def test_the_object_keeps_its_uid_and_the_secret_everything(site):
    metadata = {"labels": {"team": "shop"}, "annotations": {"reloader.stakater.com/match": "true"}}
    data = [{"secretKey": "pw", "remoteRef": {"key": f"secret/{site.key}", "property": "password"}}]
    before = plant_synced(site, "db", metadata, data=data, refreshInterval="30m")
    secret = site.secret()

    change = adopt(site).change
    assert (change.state, change.author_name) == ("committed", "payments-editor")
    assert change.summary == f"Adopt {site.namespace}/db on dev-1"
    assert list(change.documents[0]["spec"]["target"]) == ["template"]
    assert not {"replaces-secret", "store-changes"} & warnings(change).keys()
    site.settle("synced")

    after = site.object()
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["metadata"]["finalizers"] == before["metadata"]["finalizers"]
    assert after["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "secret-portal"
    assert after["spec"]["target"]["template"]["metadata"] == metadata
    assert as_workloads_see(site.secret()) == as_workloads_see(secret)
    assert site.secret()["metadata"]["resourceVersion"] == secret["metadata"]["resourceVersion"]
    assert site.writes_in_passes(2) == []
    (event,) = site.events("delivery.adopt")
    assert (event["change_id"], event["detail"]["pin"]["uid"]) == (
        str(change.id),
        before["metadata"]["uid"],
    )
    assert site.events("delivery.drift") == []
    assert survey(site) == {}
    assert UnmanagedSecret.objects.get(namespace=site.namespace).ending == "adopted"
    assert site.exposed() == [(site.key, "db")]


def test_a_later_edit_drops_former_fields_in_one_write(site):
    plant_synced(site, "db", {"labels": {"team": "shop"}})
    adopt(site)
    site.settle("synced")
    site.commit()
    assert len(site.writes_in_passes()) == 1
    site.settle("synced")
    assert site.values() == {"password": "first"}
    assert "team" not in site.secret()["metadata"]["labels"]


def test_a_tracked_object_needs_confirmation_and_loses_the_tools_marks(site):
    helm = {"app.kubernetes.io/managed-by": "Helm"}
    plant_synced(site, "db", {"annotations": ARGO | {LAST_APPLIED: "{}", "a": "b"}, "labels": helm})
    refused = adopt(site)
    assert (refused.state, reasons(refused)) == ("refused", {"db": "confirmation-required"})
    assert site.events("adoption.draft")[0]["outcome"] == "refused"

    change = adopt(site, confirm_tracked=True).change
    assert "Argo CD tracks" in warnings(change)["tracked-elsewhere"]
    site.settle("synced")
    for metadata in (site.object()["metadata"], site.secret()["metadata"]):
        assert metadata["annotations"]["a"] == "b"
        assert not {*ARGO, LAST_APPLIED} & metadata["annotations"].keys()
    assert site.values() == {"username": "app", "password": "first"}


def test_an_object_that_syncs_only_once_stays_synced_until_it_is_edited(site):
    plant_synced(site, refreshInterval="0s")
    adopt(site)
    site.settle("synced")
    site.commit(refreshInterval="0s")
    site.settle("applied", "edit-ignored")


def test_the_plan_says_that_a_handover_refreshes_what_refreshes_only_on_change(bare_site):
    plant(bare_site, refreshPolicy="OnChange")
    assert "refreshes-on-change" in warnings(adopt(bare_site).change)
    bare_site.settle("applied")
    change = release(bare_site.portal.actor("payments-editor"), "payments", ["db"])
    assert "refreshes-on-change" in warnings(change)


def _replace(site):
    site.cluster.api.delete(site.path())
    plant(site)


@pytest.mark.parametrize(
    ("meddle", "detail"),
    [
        (lambda site: site.edit({"spec": {"refreshInterval": "5m"}}), "have changed"),
        (lambda site: site.edit({"spec": {"target": {"name": "other"}}}), "have changed"),
        (lambda site: site.edit({"metadata": {"labels": {"new": "label"}}}), "have changed"),
        (_replace, "Another object"),
    ],
    ids=["spec", "target", "label", "replaced"],
)
def test_a_changed_object_blocks_the_push_until_it_is_adopted_again(bare_site, meddle, detail):
    site = bare_site
    needs_approval(site)
    plant(site)
    change = adopt(site).change
    assert (change.state, site.writes_in_passes()) == ("pending", [])
    meddle(site)
    site.portal.approve("payments-approver", change)

    assert site.writes_in_passes(2) == []
    assert site.state() == ("blocked", "adoption-outdated")
    assert detail in site.delivery().detail

    again = adopt(site)
    assert again.change.state == "pending"
    site.portal.approve("payments-approver", again.change)
    delivery = site.settle("applied", name=again.items.get().mapping)
    assert delivery.uid == site.object()["metadata"]["uid"]
    assert Mapping.objects.live().count() == 1


def test_a_deleted_object_is_not_created_again(bare_site):
    plant(bare_site)
    adopt(bare_site)
    bare_site.cluster.api.delete(bare_site.path())
    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("blocked", "adoption-outdated")
    assert survey(bare_site) == {}


def test_removing_an_adoption_that_never_happened_deletes_nothing(bare_site):
    plant(bare_site)
    adopt(bare_site)
    bare_site.portal.commit_removal(secret="remove")
    assert bare_site.writes_in_passes(2) == []
    assert bare_site.state() == ("removed", "")


@pytest.mark.parametrize("write", [1, 2], ids=["before-the-claim", "before-the-apply"])
def test_an_edit_during_the_push_is_not_overwritten(bare_site, write):
    site = bare_site
    plant(site)
    adopt(site)

    def edit_first(request):
        if request.is_write and len(site.proxy.writes) == write:
            site.edit({"metadata": {"annotations": {"late": "edit"}}})

    site.proxy.fault = edit_first
    site.settle("blocked", "adoption-outdated")
    assert "labels" not in site.object()["metadata"]


def test_a_take_over_that_fails_half_way_is_finished_later(bare_site):
    site = bare_site
    plant(site, "db", {"annotations": ARGO})
    adopt(site, confirm_tracked=True)
    site.proxy.fault = lambda request: answer(500) if "force=true" in request.path else None
    site.settle("pending", "write-failed")
    assert site.object()["metadata"]["annotations"] == ARGO
    site.proxy.fault = None
    site.end_rests()
    with site.lost_in_a_restore():
        site.settle("applied")
    site.settle("applied")
    assert not ARGO.keys() & site.object()["metadata"]["annotations"].keys()
    assert len(site.events("delivery.adopt")) == 1


def test_the_approval_covers_the_pins(bare_site):
    needs_approval(bare_site)
    uid = plant(bare_site)["metadata"]["uid"]
    change = adopt(bare_site).change
    (pin,) = change.handover["adoptions"]
    assert (pin["cluster"], pin["name"], pin["uid"]) == ("dev-1", "db", uid)
    pin["uid"] = "another"
    Change.objects.filter(id=change.id).update(handover=change.handover)
    with pytest.raises(Conflict):
        bare_site.portal.approve("payments-approver", change)


def test_one_object_on_several_clusters_becomes_one_mapping(bare_site, live_cluster):
    site = bare_site
    live_cluster.create_namespace(site.namespace)
    others = [documents.cluster("dev-2", live=live_cluster), documents.cluster("dev-3")]
    site.portal.apply("admin", *others)
    for cluster, interval in ((site.cluster, "1h"), (live_cluster, "60m")):
        plant(site, "same", cluster=cluster, refreshInterval=interval)
        plant(site, "later", cluster=cluster)
        plant(site, "differs", cluster=cluster, target={"name": f"for-{interval}"})
    adoption = adopt(site, "same", "differs")

    assert adoption.change.summary == "Adopt 4 ExternalSecrets"
    assert destinations("same") == ["dev-1", "dev-2"]
    assert (destinations("differs"), destinations("differs-dev-2")) == (["dev-1"], ["dev-2"])
    for row in UnmanagedSecret.objects.filter(namespace=site.namespace, name="later"):
        adopting.request_adoption(site.portal.actor("payments-editor"), [row.id])
        run_due_jobs(ADOPTION_JOB)
    assert destinations("later") == ["dev-1", "dev-2"]
    site.run_pass("dev-1")
    site.pass_until(lambda: site.run_pass("dev-2") or len(site.events("delivery.adopt")) == 6)
    assert survey(site, "dev-1", "dev-2") == {}


def test_a_mapping_that_was_in_the_way_of_its_own_object_adopts_it(bare_site):
    site = bare_site
    for name in ("db", "other"):
        plant(site, name)
    site.commit(data=[], dataFrom=[{"extract": {"key": site.key}}])
    site.commit("other")
    site.settle("blocked", "name-taken")
    assert reasons(adopt(site)) == {"other": "name-taken"}
    assert site.settle("applied").uid == site.object()["metadata"]["uid"]


def test_each_object_that_cannot_be_adopted_has_its_reason(bare_site):
    site = bare_site
    owner = {"apiVersion": "v1", "kind": "ClusterExternalSecret", "name": "all", "uid": "1"}
    plant(site, "fine")
    plant(site, "foreign-key", dataFrom=[{"extract": {"key": "search/dev/index"}}])
    plant(site, "escapes", dataFrom=[{"extract": {"key": f"{site.key}/../../../search/x"}}])
    plant(site, "function", target={"template": {"data": {"a": "{{ getHostByName .a }}"}}})
    plant(site, "owned", {"ownerReferences": [owner]})
    plant(site, "other-portal", {"labels": {"secret-portal/installation": "another"}})
    plant(site, "other-store", secretStoreRef={"name": "theirs"})
    plant(site, "rival", target={"name": "taken"})
    site.commit("holder", target={"name": "taken"})
    adoption = adopt(site, confirm_tracked=True)

    assert reasons(adoption) == {
        "function": "function-not-allowed",
        "foreign-key": "key-not-granted",
        "escapes": "invalid-key",
        "owned": "has-owner",
        "other-portal": "other-portal",
        "other-store": "unknown-store",
        "rival": "name-taken",
    }
    assert [document["metadata"]["name"] for document in adoption.change.documents] == ["fine"]


def test_an_equivalent_store_is_recognised_and_the_plan_says_that_it_changes(site):
    site.cluster.create_vault_store("own", namespace=site.namespace)
    plant_synced(site, secretStoreRef={"name": "own"})
    secret = site.secret()
    message = warnings(adopt(site).change)["store-changes"]
    assert "from SecretStore own to ClusterSecretStore vault. It has the same address" in message
    site.settle("synced")
    assert as_workloads_see(site.secret()) == as_workloads_see(secret)


def test_moving_to_a_backend_by_choice_is_marked_destructive(bare_site):
    plant(bare_site, secretStoreRef={"name": "theirs"})
    change = adopt(bare_site, backend="vault").change
    assert warnings(change)["store-changes"].startswith("Destructive")


def test_the_worker_acts_with_the_authors_present_rights(bare_site):
    site = bare_site
    plant(site)
    editor = site.portal.actor("payments-editor")
    adoption = adopting.request_adoption(editor, [survey(site)["db"].id])
    demoted = documents.tenant(members=[{"user": "payments-editor", "role": "viewer"}])
    site.portal.apply("admin", demoted)
    run_due_jobs(ADOPTION_JOB)
    adoption.refresh_from_db()
    assert (adoption.state, reasons(adoption)) == ("refused", {"db": "forbidden"})
    assert not Mapping.objects.exists()


def test_an_unreachable_cluster_is_the_reason(bare_site):
    plant(bare_site)
    survey(bare_site)
    bare_site.proxy.fault = lambda request: answer(503)
    assert reasons(adopt(bare_site)) == {"db": "server-error"}


def test_an_old_operator_s_object_is_adopted_and_released(open_site, sandbox):
    cluster = sandbox.add_cluster(
        "v1beta1", eso_release="0.9.20", operator=False, garbage_collector=False
    )
    try:
        site = open_site(cluster)
        uid = plant(site, "db", {"labels": {"team": "shop"}})["metadata"]["uid"]
        template = {"engineVersion": "v1", "data": {"a": "{{ .password | toString }}"}}
        plant(site, "bytes", target={"template": template})
        adopt(site)
        assert site.settle("applied").uid == uid
        # The engine changes in the same write as the templates, so in one generation.
        site.settle("applied", name="bytes")
        upgraded = site.object("bytes")
        assert upgraded["spec"]["target"]["template"]["engineVersion"] == "v2"
        assert upgraded["metadata"]["generation"] == 2
        assert site.writes_in_passes() == []
        release(site.portal.actor("payments-editor"), "payments", ["db"])
        site.settle("removed")
        assert site.object()["metadata"]["labels"] == {"team": "shop"}
    finally:
        sandbox.remove_cluster("v1beta1")
