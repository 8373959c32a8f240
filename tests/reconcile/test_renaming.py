"""ESO deletes a former Secret when it syncs under Owner, so no such write goes unconfirmed."""

import pytest

from portal.mappings.models import Exposure
from portal.processes import wait_until
from portal.refusals import Invalid

RENAMED = {"name": "renamed"}


def test_a_confirmed_rename_replaces_the_secret(site):
    site.deliver()

    site.deliver(target=RENAMED, secret="remove")

    assert (site.secret(), site.values("renamed")) == (None, {"password": "first"})
    assert site.exposed() == [(site.key, "renamed")]


def test_a_rename_from_orphan_lists_the_old_secret_as_retained(site):
    site.deliver(target={"creationPolicy": "Orphan"})

    site.deliver(target=RENAMED)

    assert site.values("db") == {"password": "first"}
    assert Exposure.objects.get(secret_name="db").retained_copy


def test_a_policy_that_the_cluster_never_had_does_not_excuse_a_rename(site):
    site.deliver()
    site.commit(target={"creationPolicy": "Orphan"})

    with pytest.raises(Invalid, match="ESO would delete the Secret db on dev-1"):
        site.commit(target=RENAMED)

    site.settle("synced")
    site.deliver(target=RENAMED)
    assert site.secret("db")


def test_the_worker_holds_such_a_rename_if_the_plan_could_not_know(site):
    site.commit()
    site.run_pass()
    site.commit(target={"creationPolicy": "Orphan"})
    site.commit(target=RENAMED)
    wait_until(lambda: site.object().get("status"), "the operator")

    assert site.writes_in_passes() == []
    assert site.state() == ("blocked", "secret-at-risk")

    site.deliver(target=RENAMED, description="confirmed", secret="remove")
    assert site.secret("db") is None


def test_a_new_mapping_does_not_cost_its_namesakes_kept_secret_unasked(site):
    site.deliver()
    site.portal.commit_removal(secret="keep")
    site.settle("removed")

    with pytest.raises(Invalid, match="ESO would delete the Secret db"):
        site.commit(target=RENAMED)
    site.deliver("other")
    assert site.secret("db")

    change = site.commit(target=RENAMED, secret="remove")
    site.settle("synced")
    assert "Destructive: this deletes the Secret db." in [w["message"] for w in change.warnings]
    assert site.secret("db") is None


@pytest.mark.parametrize(("key", "secret"), [("", "remove"), ("-absent", "keep")])
def test_a_namesake_that_left_no_secret_is_no_obstacle(site, key, secret):
    site.commit(key=site.key + key)
    site.pass_until(lambda: site.state()[0] in ("synced", "failed"))
    site.portal.commit_removal(secret=secret)

    site.deliver(target=RENAMED)

    assert site.values("renamed") == {"password": "first"}


def test_overwriting_after_a_restore_does_not_delete_the_secret_in_use(site):
    site.deliver()
    with site.lost_in_a_restore():
        site.deliver(target=RENAMED, secret="remove")
    site.run_pass()

    site.overwrite()

    assert site.writes_in_passes() == []
    assert site.delivery().detail == "It would delete renamed."


def test_a_rename_by_hand_is_drift_and_is_undone(site):
    site.deliver()
    site.edit({"spec": {"target": RENAMED}})
    wait_until(lambda: site.secret("renamed"), "the operator")

    site.pass_until(lambda: site.secret("db") and site.state() == ("synced", ""))

    assert site.secret("renamed") is None
