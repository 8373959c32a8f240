"""A restored database, a second installation, and one cluster under two names."""

import uuid

import pytest

from portal.documents.fields import Ref
from portal.fleet.models import Credential, Installation
from portal.mappings.models import Delivery, HeldObject
from tests.support.proxy import answer


def test_a_newer_object_is_held_until_an_admin_overwrites_it(site):
    site.deliver()
    with site.lost_in_a_restore():
        site.deliver(refreshInterval="5m")

    assert site.writes_in_passes(2) == []
    assert site.state() == ("blocked", "held")
    assert len(site.events("delivery.hold")) == 1

    site.overwrite()
    site.settle("synced")
    assert site.object()["metadata"]["annotations"]["secret-portal/revision"] == "1"


def test_reusing_the_lost_revision_numbers_does_not_lift_the_hold(site):
    site.deliver()
    with site.lost_in_a_restore():
        site.deliver(refreshInterval="5m")

    for interval in ("6m", "7m"):
        site.commit(refreshInterval=interval)
        assert site.writes_in_passes() == []
        assert site.state() == ("blocked", "held")


def test_a_removal_from_before_the_restore_does_not_delete_a_newer_object(site):
    site.deliver()
    site.portal.commit_removal(secret="remove")
    with site.lost_in_a_restore():
        site.deliver(refreshInterval="5m")

    assert site.writes_in_passes(2) == []
    assert site.state() == ("removing", "held")

    site.overwrite()
    site.settle("removed")
    assert site.secret() is None


@pytest.mark.parametrize("secret", ["keep", "remove"])
def test_an_unknown_object_is_held_until_a_change_removes_it(site, secret):
    with site.lost_in_a_restore():
        site.deliver()

    assert site.writes_in_passes(2) == []
    held = HeldObject.objects.get()
    assert (held.namespace, held.name) == (site.namespace, "db")
    assert len(site.events("held-object.find")) == 1

    change = site.portal.remove("admin", Ref("HeldObject", str(held.id)), secret)
    site.pass_until(lambda: not HeldObject.objects.exists())

    assert site.object() is None
    assert (site.secret() is not None) == (secret == "keep")
    assert site.events("held-object.remove")[0]["change_id"] == str(change.id)


def test_a_mapping_proposed_again_takes_over_its_object_in_place_once_released(site):
    with site.lost_in_a_restore():
        uid = site.deliver().uid
    site.commit()

    assert site.writes_in_passes() == []
    assert site.state() == ("blocked", "held")

    site.overwrite()
    assert site.settle("synced").uid == uid
    assert not HeldObject.objects.exists()


def test_a_second_installation_neither_writes_nor_deletes_the_firsts_objects(site):
    with site.lost_in_a_restore():
        site.deliver()
    Installation.objects.update(id=uuid.uuid4())
    site.commit()

    assert site.writes_in_passes() == []
    assert site.state() == ("blocked", "name-taken")

    site.portal.commit_removal(secret="remove")
    assert site.writes_in_passes() == []
    assert site.state() == ("removed", "")
    assert site.secret()
    assert not HeldObject.objects.exists()


@pytest.mark.parametrize("may_read_kube_system", [True, False])
def test_one_cluster_under_a_second_address_is_refused_and_can_be_removed(
    site, may_read_kube_system
):
    if not may_read_kube_system:
        site.proxy.fault = lambda request: "kube-system" in request.path and answer(403)
    site.deliver()
    site.register(
        "twin", connection={"server": site.proxy.server.replace("127.0.0.1", "localhost")}
    )
    site.proxy.requests.clear()

    site.run_pass("twin")
    assert site.status("twin").error == "duplicate-cluster"

    site.portal.remove("admin", Ref("Cluster", "twin"), "remove")
    site.run_pass("twin")

    assert site.proxy.writes == []
    assert Delivery.objects.open().get().cluster.name == "dev-1"
    assert Credential.objects.count() == 1
