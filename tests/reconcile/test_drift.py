import json

import pytest

from portal.mappings import operations
from portal.refusals import Conflict
from tests.reconcile.scopes import in_both_scopes

STOLEN = "secret/data/search/prod/MARKER"
STOLEN_DATA = [{"secretKey": "password", "remoteRef": {"key": STOLEN, "property": "password"}}]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"spec": {"data": STOLEN_DATA}}, "spec.data[0].remoteRef.key"),
        ({"spec": {"dataFrom": [{"extract": {"key": STOLEN}}]}}, "spec.dataFrom"),
        ({"spec": {"refreshInterval": "7s"}}, "spec.refreshInterval"),
        ({"spec": {"target": {"deletionPolicy": "Delete"}}}, "spec.target.deletionPolicy"),
        (
            {"spec": {"target": {"template": {"data": {"a": "MARKER"}}}}},
            "spec.target.template.data",
        ),
        (
            {"metadata": {"labels": {"secret-portal/installation": "MARKER"}}},
            "metadata.labels.secret-portal/installation",
        ),
        (
            {"metadata": {"annotations": {"secret-portal/revision": "99"}}},
            "metadata.annotations.secret-portal/revision",
        ),
    ],
)
def test_an_edit_is_undone_in_one_pass_and_audited_without_its_value(pushed, changes, field):
    before = pushed.object()
    pushed.edit(changes, by="kubectl-edit")

    pushed.run_pass()

    after = pushed.object()
    assert after["spec"] == before["spec"]
    for part in ("uid", "labels", "annotations"):
        assert after["metadata"][part] == before["metadata"][part]
    assert pushed.writes_in_passes(2) == []
    [drift] = pushed.events("delivery.drift")
    assert (drift["detail"]["fields"], drift["detail"]["managers"]) == ([field], ["kubectl-edit"])
    assert len(pushed.events("delivery.restore")) == 1
    assert len(pushed.events("delivery.write")) == 1
    assert "MARKER" not in json.dumps(pushed.portal.events())


def test_a_removed_template_is_put_back(pushed):
    pushed.edit({"spec": {"target": {"template": None}}})

    pushed.run_pass()

    assert "template" in pushed.object()["spec"]["target"]
    assert pushed.events("delivery.drift")[0]["detail"]["fields"] == ["spec.target.template"]


@in_both_scopes
def test_a_deleted_object_comes_back_with_its_secret(site):
    site.deliver()
    first_uid = site.object()["metadata"]["uid"]

    site.cluster.api.delete(site.path())
    site.pass_until(lambda: site.delivery().uid != first_uid)
    site.settle("synced")

    assert site.values() == {"password": "first"}
    [drift] = site.events("delivery.drift")
    assert drift["detail"]["finding"] == "The object was deleted."


def test_harmless_additions_are_not_drift(pushed):
    pushed.edit(
        {
            "metadata": {
                "finalizers": ["externalsecrets.external-secrets.io/externalsecret-cleanup"],
                "annotations": {"example.com/note": "seen", "force-sync": "1700000000"},
                "labels": {"backup": "daily"},
            },
            "spec": {"refreshInterval": "60m", "refreshPolicy": "Periodic"},
        }
    )

    assert pushed.writes_in_passes(2) == []
    assert pushed.events("delivery.drift") == []


def test_a_repair_keeps_the_operators_finalizer_and_others_annotations(pushed):
    finalizers = ["externalsecrets.external-secrets.io/externalsecret-cleanup"]
    theirs = {"finalizers": finalizers, "annotations": {"example.com/note": "seen"}}
    pushed.edit({"metadata": theirs, "spec": {"dataFrom": [{"extract": {"key": STOLEN}}]}})

    pushed.run_pass()

    assert "dataFrom" not in pushed.object()["spec"]
    assert pushed.object()["metadata"]["finalizers"] == finalizers
    assert pushed.object()["metadata"]["annotations"]["example.com/note"] == "seen"


def test_a_report_only_cluster_reports_drift_once_and_still_takes_approved_changes(pushed):
    pushed.register(drift="report")
    pushed.edit({"spec": {"data": STOLEN_DATA}})

    assert pushed.writes_in_passes(3) == []
    assert pushed.state() == ("blocked", "drifted")
    assert pushed.delivery().detail == "Edited by kubectl-edit: spec.data[0].remoteRef.key."
    assert len(pushed.events("delivery.drift")) == 1

    pushed.commit(refreshInterval="5m")
    pushed.settle("applied")
    assert STOLEN not in json.dumps(pushed.object()["spec"])


def test_an_admin_overwrites_reported_drift_once(pushed):
    admin = pushed.portal.actor("admin")
    pushed.register(drift="report")
    with pytest.raises(Conflict):
        operations.overwrite_delivery(admin, pushed.delivery().id)
    pushed.edit({"spec": {"data": STOLEN_DATA}})
    pushed.run_pass()

    operations.overwrite_delivery(admin, pushed.delivery().id)
    pushed.settle("applied")

    pushed.edit({"spec": {"data": STOLEN_DATA}})
    pushed.settle("blocked", "drifted")


def test_a_report_only_cluster_does_not_restore_a_deleted_object(pushed):
    pushed.register(drift="report")
    pushed.cluster.api.delete(pushed.path())

    assert pushed.writes_in_passes() == []
    assert pushed.state() == ("blocked", "drifted")


def test_a_webhook_that_alters_the_content_is_reported_and_not_fought(bare_site):
    def alter(request):
        request.body = request.body.replace(b'"name": "vault"', b'"name": "theirs"')

    bare_site.proxy.fault = alter
    bare_site.commit()
    bare_site.run_pass()

    assert bare_site.writes_in_passes(3) == []
    assert bare_site.state() == ("failed", "rejected")
    assert "spec.secretStoreRef.name" in bare_site.delivery().detail


def test_a_commit_neither_repeats_standing_drift_nor_is_taken_for_it(pushed):
    pushed.register(drift="report")
    pushed.edit({"spec": {"refreshInterval": "7s"}})
    pushed.run_pass()
    pushed.commit(key=f"{pushed.key}-new")
    pushed.run_pass()

    pushed.edit({"spec": {"refreshInterval": "8s"}})
    pushed.commit()
    pushed.run_pass()

    fields = [event["detail"]["fields"] for event in pushed.events("delivery.drift")]
    assert fields == [["spec.refreshInterval"]] * 2


@in_both_scopes
def test_drift_is_repaired_although_the_object_never_stands_still(pushed):
    pushed.edit({"spec": {"refreshInterval": "1s"}})

    def touch_after_the_list(request):
        if len(pushed.proxy.writes) == 1 and request.is_write:
            pushed.edit({"metadata": {"annotations": {"tick": "1"}}})

    pushed.proxy.fault = touch_after_the_list
    pushed.writes_in_passes()

    assert pushed.object()["spec"]["refreshInterval"] != "1s"


def test_an_object_that_is_edited_under_every_write_is_backed_off_from(pushed):
    pushed.commit(refreshInterval="5m")

    def edit_first(request):
        if request.is_write:
            pushed.edit({"spec": {"refreshInterval": f"{len(pushed.proxy.requests)}s"}})

    pushed.proxy.fault = edit_first
    pushed.writes_in_passes(6)

    assert (pushed.status().due_at - pushed.status().observed_at).total_seconds() > 5


def test_a_write_is_audited_when_another_manager_shares_the_marks(pushed):
    export = pushed.object()
    del export["metadata"]["managedFields"]
    pushed.cluster.api.apply(export, field_manager="kubectl")

    pushed.commit(description="second")
    pushed.run_pass()

    assert [event["detail"]["revision"] for event in pushed.events("delivery.write")] == [1, 2]
