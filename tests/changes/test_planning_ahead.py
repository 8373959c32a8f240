"""A tenant's change is planned before its lock is taken. What moves in between must count."""

from contextlib import contextmanager

import pytest

from portal.changes import deciding, planning, proposing, redescribing, revising
from portal.changes.locking import writing_for
from portal.changes.models import Change
from portal.mappings.models import Delivery, Tally
from portal.refusals import Conflict, Forbidden, Invalid
from tests.support.documents import backend, cluster, mapping, tenant


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen once, just before the next change takes its lock."""
    acts = []

    @contextmanager
    def late(owner):
        if acts:
            acts.pop()()
        with writing_for(owner):
            yield

    for module in (proposing, deciding):
        monkeypatch.setattr(module, "writing_for", late)
    return acts.append


@pytest.fixture
def plans(monkeypatch):
    made, workspace = [], planning.Workspace
    monkeypatch.setattr(planning, "Workspace", lambda *a: made.append(a) or workspace(*a))
    return made


def test_with_nothing_in_between_a_change_is_planned_once(portal, meanwhile, plans):
    meanwhile(lambda: portal.commit(mapping("unrelated")))
    portal.commit(mapping())
    assert len(plans) == 2


def test_a_grant_that_is_withdrawn(portal, meanwhile):
    meanwhile(lambda: portal.apply("admin", tenant(backends=[])))
    with pytest.raises(Invalid, match="no grant"):
        portal.commit(mapping())


def test_a_grant_that_is_withdrawn_during_an_approval(portal, meanwhile):
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    meanwhile(lambda: portal.apply("admin", tenant(backends=[])))
    with pytest.raises(Conflict, match="can no longer commit"):
        portal.approve("payments-approver", change)
    assert not Delivery.objects.exists()


def test_a_role_that_is_lost(portal, meanwhile):
    members = [{"user": "payments-editor", "role": "viewer"}]
    meanwhile(lambda: portal.apply("admin", tenant(members=members)))
    with pytest.raises(Forbidden):
        portal.commit(mapping())


def test_a_rival_that_takes_the_secrets_name(portal, meanwhile):
    meanwhile(lambda: portal.commit(mapping("rival", target={"name": "db"})))
    with pytest.raises(Conflict, match="Another mapping has"):
        portal.commit(mapping())


def test_an_edit_of_the_same_mapping(portal, meanwhile):
    meanwhile(lambda: portal.commit(mapping(description="First")))
    portal.commit(mapping(description="Second"))
    assert Delivery.objects.get().revision == 2


def test_a_cluster_that_joins(portal, meanwhile):
    meanwhile(lambda: portal.apply("admin", cluster("dev-2")))
    portal.commit(mapping())
    assert Delivery.objects.count() == 2


def test_a_secret_that_a_worker_finds_to_be_owned(portal, meanwhile):
    portal.commit(mapping())
    meanwhile(lambda: Delivery.objects.update(owned_secrets=["former"]))
    with pytest.raises(Invalid, match="would delete the Secret former"):
        portal.commit(mapping(description="Edited"))


def test_an_edit_of_the_waiting_change_itself(portal, meanwhile):
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    edited = str(mapping(to=["prod"], key="payments/prod/other"))
    meanwhile(lambda: revising.revise(portal.actor("payments-editor"), change.id, edited))
    with pytest.raises(Conflict, match="digest"):
        portal.approve("payments-approver", change)


def test_a_backends_description_replans_nothing(portal, plans, django_assert_max_num_queries):
    portal.commit(mapping())
    portal.apply("payments-editor", mapping("waits", to=["prod"]))
    plans.clear()
    with django_assert_max_num_queries(100) as captured:
        portal.apply("admin", backend(description="Edited"))
    assert len(plans) == 1
    assert not [query for query in captured if "mappings_delivery" in query["sql"]]


def test_waiting_changes_past_the_first_few_are_described_by_a_worker(portal):
    for number in range(12):
        portal.apply("payments-editor", mapping(f"db-{number}", to=["prod"]))

    def showing_it():
        return sum("prod-3" in str(change.plan) for change in Change.objects.exclude(tenant=None))

    portal.apply("admin", cluster("prod-3", "prod"))
    assert showing_it() == 10
    while redescribing.describe_outdated() is not None:
        pass
    assert showing_it() == 12


def test_tallies_follow_each_move(portal):
    portal.commit(mapping("a"), mapping("b", to=["dev", "prod"]))
    portal.commit(mapping("b", description="Edited"))
    portal.commit_removal("a")

    tallies = Tally.objects.values_list("cluster__name", "state", "count")
    assert sorted(tallies) == [
        ("dev-1", "pending", 1),
        ("dev-1", "removing", 1),
        ("prod-eu-1", "removing", 1),
        ("prod-us-1", "removing", 1),
    ]
