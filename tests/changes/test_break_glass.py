import pytest

from portal.changes import break_glass
from portal.changes.queries import unreviewed_break_glass
from tests.api.client import Caller
from tests.changes.support import deliveries, refusal_of
from tests.support.documents import environment, mapping, tenant

EDITOR, APPROVER = "payments-editor", "payments-approver"


def name(portal, *users, where="prod"):
    portal.apply("admin", environment(where, 1, breakGlass=users))


def use(portal, user, change, reason="The database is down"):
    return break_glass.break_glass(portal.actor(user), change.id, change.digest, reason=reason)


@pytest.fixture
def change(portal):
    name(portal, EDITOR, APPROVER, "payments-viewer", "admin")
    return portal.apply(EDITOR, mapping(to=["dev", "prod"]))


def test_it_commits_and_stays_open_until_somebody_else_has_reviewed_it(portal, change):
    assert refusal_of(use, portal, APPROVER, change, reason=" ").status == 400
    assert use(portal, APPROVER, change).state == "committed"
    assert set(deliveries().values()) == {"pending"}
    assert portal.events(action="change.break-glass")[-1]["reason"] == "The database is down"

    for user in (EDITOR, APPROVER, "payments-viewer", "auditor"):
        assert refusal_of(break_glass.review, portal.actor(user), change.id, note="x").status == 403
    owner = Caller("payments-owner")
    assert [found["id"] for found in owner.list("changes/", unreviewed=True)] == [str(change.id)]
    answer = owner.post(f"changes/{change.id}/review/", {"note": "It was needed"})
    assert answer["breakGlass"]["reviewedBy"] == "payments-owner"
    assert not unreviewed_break_glass(portal.actor("admin"))


@pytest.mark.parametrize("user", ["payments-owner", "payments-viewer", "admin"])
def test_it_needs_both_the_name_and_the_role(portal, change, user):
    assert refusal_of(use, portal, user, change).code == "not-named"


def test_the_name_must_be_there_at_the_proposal_and_now(portal, change):
    name(portal, "payments-owner")
    for user in (EDITOR, "payments-owner"):
        assert refusal_of(use, portal, user, change).code == "not-named"


def test_every_environment_that_needs_approval_must_name_the_person(portal, change):
    name(portal, APPROVER, where="dev")
    assert refusal_of(use, portal, EDITOR, change).code == "not-named"
    assert use(portal, APPROVER, change).state == "committed"


def test_it_does_not_get_round_a_grant(portal, change):
    portal.apply("admin", tenant(backends=[{"name": "vault", "prefixes": ["payments/dev/"]}]))
    assert "no grant" in refusal_of(use, portal, EDITOR, change).message
    assert deliveries() == {}
