"""What workers do with a delivery that waits for its wave, or for a freeze to end."""

from datetime import timedelta

from django.utils import timezone

from portal.mappings.operations import refresh_mapping
from tests.rollouts.support import freeze, run_rollouts
from tests.support import documents


def set_freezes(site, *freezes):
    site.portal.apply("admin", documents.environment("dev", freezes=list(freezes)))


def test_in_a_freeze_drift_is_repaired_to_the_former_revision_and_rotation_goes_on(site):
    site.deliver()
    set_freezes(site, freeze())
    site.commit(
        data=[{"secretKey": "user", "remoteRef": {"key": site.key, "property": "username"}}]
    )
    site.commit("new")
    assert site.writes_in_passes(2) == []
    assert (site.state(), site.state("new")) == (("pending", "frozen"),) * 2

    site.cluster.api.delete(site.path())
    site.pass_until(
        lambda: site.events("delivery.restore") and site.state() == ("pending", "frozen")
    )
    assert site.values() == {"password": "first"}
    site.vault.put(site.key, {"username": "app", "password": "rotated"})
    refresh_mapping(site.portal.actor("admin"), "payments", "db")
    site.pass_until(lambda: site.values() == {"password": "rotated"})
    assert site.object("new") is None

    set_freezes(site)
    run_rollouts()
    site.settle("synced")
    site.settle("synced", name="new")
    assert site.values() == {"user": "app"}


def test_what_was_released_before_a_freeze_is_not_written_in_it(pushed):
    site = pushed
    site.commit("late")
    site.portal.commit_removal()
    set_freezes(site, freeze(end=0.005))
    assert site.writes_in_passes() == []
    assert (site.state(), site.state("late")) == (("removing", "frozen"), ("pending", "frozen"))
    # The next pass is due as the freeze ends, and is not left to the interval.
    assert site.status().due_at < timezone.now() + timedelta(seconds=19)

    set_freezes(site)
    site.run_pass()
    assert site.object("late")
    assert site.object() is None or site.object()["metadata"]["deletionTimestamp"]
