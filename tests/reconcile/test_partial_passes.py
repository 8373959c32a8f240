"""A commit or a watch causes a pass over just the objects concerned."""

from datetime import timedelta

import pytest
from django.db.models import F

from portal.documents.fields import Ref
from portal.fleet.models import ClusterStatus, PassRequest
from portal.fleet.wakeups import MOST_NAMED
from portal.mappings import operations
from portal.mappings.models import Delivery, HeldObject
from portal.mappings.queries import troubles_for
from syncapp.engine.relapses import PATIENCE
from tests.support.proxy import answer


@pytest.fixture
def settled(pushed):
    """`other` and `db` are written, and nothing is asked for."""
    pushed.commit("other")
    pushed.run_pass()
    PassRequest.objects.all().delete()
    pushed.proxy.requests.clear()
    return pushed


def whole_lists(site):
    return [r for r in site.proxy.requests if r.lists_objects and "labelSelector" not in r.path]


def test_a_commit_is_written_without_a_look_at_any_other_object(settled):
    settled.commit("new")

    assert settled.run_asked_pass()

    assert settled.state("new") == ("applied", "")
    assert whole_lists(settled) == []
    assert not any("/other" in request.path for request in settled.proxy.requests)


def test_a_partial_pass_does_not_vouch_for_the_rest_of_the_cluster(settled):
    before = settled.status()
    settled.commit("new")
    settled.run_asked_pass()
    after = settled.status()
    assert (after.known_since, after.full_pass_at) == (before.known_since, before.full_pass_at)


def test_what_awaits_the_operator_is_asked_for_again(settled):
    settled.commit("new")
    settled.run_asked_pass()
    assert list(PassRequest.objects.values_list("name", "due_at")) == [
        ("new", settled.status().due_at)
    ]


def test_somebody_elses_object_with_the_same_secret_is_seen(settled):
    settled.plant("theirs", target="new")
    settled.commit("new")

    assert settled.run_asked_pass()

    assert (settled.state("new"), settled.proxy.writes) == (("blocked", "name-taken"), [])
    settled.cluster.api.delete(settled.path("theirs"))
    settled.ask_about("theirs", "new")
    settled.run_asked_pass()
    assert settled.state("new") == ("applied", "")


def test_an_own_object_that_still_names_the_secret_is_seen(settled):
    settled.commit(target={"name": "moved"}, secret="remove")
    PassRequest.objects.all().delete()
    settled.commit("new", target={"name": "db"})

    assert settled.run_asked_pass()

    assert settled.state("new") == ("blocked", "name-taken")


def test_a_deleted_object_is_restored_and_word_of_a_deletion_ends_nothing(settled):
    settled.cluster.api.delete(settled.path())
    settled.ask_about("db", "other", "never-existed")

    assert settled.run_asked_pass()

    assert [request.path.split("?")[0] for request in settled.proxy.writes] == [settled.path()]
    assert Delivery.objects.open().count() == 2


def test_a_removal_ends_only_when_the_server_says_that_this_object_is_gone(settled):
    settled.portal.commit_removal(secret="remove")
    settled.proxy.fault = lambda request: "/externalsecrets/db" in request.path and answer(404)

    assert not settled.run_asked_pass()

    assert settled.state() == ("removing", "")


def test_a_pause_that_comes_during_the_pass_stops_its_writes(settled):
    settled.commit("new")
    operations.set_paused(settled.portal.actor("admin"), Ref("Cluster", "dev-1"), paused=True)
    settled.run_asked_pass()
    assert (settled.state("new"), settled.proxy.writes) == (("blocked", "paused"), [])


def test_an_object_that_no_delivery_explains_is_left_to_a_full_pass(settled):
    labels = settled.object()["metadata"]["labels"]
    settled.plant("stray", target="stray", labels=labels)
    settled.ask_about("stray")

    assert not settled.run_asked_pass()
    assert settled.run_asked_pass()

    assert HeldObject.objects.get().name == "stray"


def test_a_large_commit_or_a_full_pass_that_is_due_lists_the_cluster(settled):
    ClusterStatus.objects.update(full_pass_at=F("full_pass_at") - timedelta(hours=1))
    settled.commit("new")
    settled.run_asked_pass()
    assert whole_lists(settled)

    settled.portal.commit(*(settled.mapping(f"m-{n}") for n in range(MOST_NAMED + 1)))
    assert settled.status().full_pass_at is None
    assert not PassRequest.objects.filter(name="m-0").exists()


def test_a_rival_that_undoes_each_repair_is_named_and_left_alone_for_a_while(settled):
    def undo(interval="5m"):
        settled.edit({"spec": {"refreshInterval": interval}}, by="rival-tool")
        settled.run_pass()

    for _ in range(PATIENCE):
        undo()
        assert settled.state() == ("applied", "")
    undo()
    recorded = len(settled.portal.events())
    settled.proxy.requests.clear()
    undo("6m")

    assert settled.state() == ("blocked", "drift-recurs")
    [problem] = troubles_for(settled.portal.actor("admin"))
    assert "rival-tool" in problem.detail
    assert (settled.proxy.writes, len(settled.portal.events())) == ([], recorded)

    Delivery.objects.update(repaired_at=F("repaired_at") - timedelta(seconds=61))
    settled.run_pass()
    assert settled.state() == ("applied", "")
    undo()
    Delivery.objects.update(repaired_at=F("repaired_at") - timedelta(seconds=61))
    assert settled.writes_in_passes() == []  # The pause has doubled.
    settled.overwrite()
    assert settled.writes_in_passes()


def test_drift_long_after_a_repair_is_no_relapse(settled):
    for _ in range(PATIENCE + 2):
        settled.edit({"spec": {"refreshInterval": "5m"}})
        settled.run_pass()
        assert settled.state() == ("applied", "")
        Delivery.objects.update(repaired_at=F("repaired_at") - timedelta(minutes=2))
