import json

import pytest

from portal.changes import proposing, queries, reviewing
from portal.changes.edits import Proposal
from portal.changes.models import Change
from portal.documents.fields import Ref
from portal.documents.parsing import read_documents
from portal.tenants.access import actor_for
from tests.changes.support import deliveries, in_region, members, refusal_of, warnings
from tests.support.documents import backend, cluster, environment, mapping, tenant

DB = Ref("Mapping", "db", "payments")


@pytest.fixture
def pending(portal):
    return portal.apply("payments-editor", mapping(to=["dev", "prod"]), reason="Launch")


def state_of(change):
    return Change.objects.get(id=change.id).state


def test_nothing_is_delivered_until_the_strictest_environment_is_satisfied(portal, pending):
    assert pending.rule == {"approvals": 1, "environments": {"dev": 0, "prod": 1}}
    assert deliveries() == {}
    assert list(queries.changes_awaiting(portal.actor("payments-approver"))) == [pending]

    assert portal.approve("payments-approver", pending).state == "committed"
    assert deliveries() == dict.fromkeys(["dev-1", "prod-eu-1", "prod-us-1"], "pending")
    assert [(e["action"], e["actor_name"]) for e in portal.events(change_id=pending.id)] == [
        ("change.propose", "payments-editor"),
        ("change.approve", "payments-approver"),
        ("change.commit", "payments-approver"),
        ("mapping.create", "payments-approver"),
    ]
    assert refusal_of(portal.approve, "payments-owner", pending).code == "not-pending"


def test_every_way_of_touching_production_waits(portal):
    portal.commit(mapping())
    portal.commit(mapping(to=["dev", "prod"]))
    changes = [
        portal.apply("payments-editor", mapping()),
        portal.apply("payments-editor", mapping(destinations=in_region("eu"))),
        portal.apply("payments-editor", mapping(to=["dev", "prod"], refreshInterval="2h")),
        portal.apply("payments-editor", mapping("a"), mapping("b", destinations=in_region("mars"))),
        portal.remove("payments-owner", DB),
        proposing.roll_back(portal.actor("payments-editor"), DB, 1, secret="remove"),
    ]
    assert [change.state for change in changes] == ["pending"] * 6


def test_dropping_a_production_destination_waits_even_if_it_has_no_cluster(portal):
    portal.commit(mapping(destinations=in_region("mars")))
    assert portal.apply("payments-editor", mapping()).state == "pending"


def test_nobody_approves_their_own_change_through_any_token(portal):
    change = portal.apply("payments-approver", mapping(to=["prod"]))
    author = actor_for(portal.user("payments-approver"), token_id="another")
    assert refusal_of(reviewing.approve, author, change.id, change.digest).code == "own-change"
    assert list(queries.changes_awaiting(author)) == []
    assert portal.events(action="change.approve")[0]["outcome"] == "refused"


def test_approving_needs_the_role_and_the_digest(portal, pending):
    for name in ("payments-viewer", "admin", "auditor"):
        assert refusal_of(portal.approve, name, pending).status == 403
    for digest in ("", "0" * 64):
        refusal = refusal_of(reviewing.approve, portal.actor("payments-owner"), pending.id, digest)
        assert refusal.code == "digest-mismatch"
    assert state_of(pending) == "pending"


def test_an_approver_must_have_been_one_when_the_change_was_proposed(portal, pending):
    portal.apply("payments-owner", tenant(members=members(viewer="approver", approver="owner")))
    assert refusal_of(portal.approve, "payments-viewer", pending).status == 403
    assert list(queries.changes_awaiting(portal.actor("payments-viewer"))) == []
    assert portal.approve("payments-approver", pending).state == "committed"


def test_two_approvals_need_two_people_who_hold_the_role_at_commit(portal):
    def appoint(**roles):
        portal.apply("admin", tenant(members=members(editor="editor", **roles)))

    portal.apply("admin", environment("prod", 2))
    appoint(viewer="approver", approver="approver", owner="owner")
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    assert [portal.approve("payments-viewer", change).state for _ in "12"] == ["pending"] * 2
    appoint(approver="approver", owner="owner")
    assert portal.approve("payments-approver", change).state == "pending"
    assert portal.approve("payments-owner", change).state == "committed"
    (commit,) = portal.events(action="change.commit", change_id=change.id)
    assert commit["detail"]["approvers"] == ["payments-approver", "payments-owner"]


def test_a_tightened_rule_applies_at_once_and_a_relaxed_one_does_not(portal, pending):
    portal.apply("admin", environment("prod", 2))
    assert portal.approve("payments-approver", pending).state == "pending"
    portal.apply("admin", environment("prod", 0))
    assert portal.approve("payments-approver", pending).state == "pending"
    assert portal.approve("payments-owner", pending).rule["approvals"] == 2


def test_the_author_is_told_when_too_few_can_approve(portal):
    portal.apply("admin", environment("prod", 2))
    assert "too-few-approvers" in warnings(portal.apply("payments-owner", mapping(to=["prod"])))


def test_an_approver_rejects_and_the_author_withdraws(portal, pending):
    author, approver = portal.actor("payments-editor"), portal.actor("payments-approver")
    assert refusal_of(reviewing.withdraw, approver, pending.id).status == 403
    assert refusal_of(reviewing.reject, author, pending.id).status == 403
    assert reviewing.reject(approver, pending.id, reason="Not yet").outcome == "Not yet"

    again = portal.apply("payments-editor", mapping(to=["dev", "prod"]))
    assert reviewing.withdraw(author, again.id).state == "withdrawn"
    for change in (pending, again):
        assert refusal_of(portal.approve, "payments-owner", change).code == "not-pending"
    assert deliveries() == {}


def test_a_comment_is_recorded_and_screened(portal, pending):
    def say(name, text):
        return reviewing.comment(portal.actor(name), pending.id, text)

    assert say("payments-approver", " Why prod? ").text == "Why prod?"
    assert portal.events()[-1]["reason"] == "Why prod?"
    assert refusal_of(say, "payments-viewer", "Hello").status == 403
    for text in ("", "a\x00", "hvs." + "a" * 24):
        assert refusal_of(say, "payments-editor", text).status == 400


def test_applying_twice_makes_no_second_change(portal, pending):
    document, count = mapping(to=["dev", "prod"]), Change.objects.count()
    assert portal.apply("payments-editor", document) == pending
    portal.approve("payments-approver", pending)
    assert portal.apply("payments-editor", document).state == "unchanged"
    assert Change.objects.count() == count


def test_a_dry_run_stores_nothing_and_shows_the_real_digest(portal):
    events = portal.events()
    planned = portal.apply("payments-editor", mapping(), dry_run=True)
    assert (planned.state, deliveries(), portal.events()) == ("planned", {}, events)
    assert portal.apply("payments-editor", mapping()).digest == planned.digest


def test_the_digest_covers_content_choice_and_base(portal):
    def digest(secret="", **spec):
        return portal.apply("payments-editor", mapping(**spec), secret=secret, dry_run=True).digest

    digests = [digest(), digest("remove"), digest(refreshInterval="2h")]
    assert digest("keep") == digests[0]
    portal.commit(mapping(description="Another base"))
    assert len({*digests, digest()}) == 4


@pytest.mark.parametrize(
    "move",
    [
        lambda portal: portal.commit(mapping()),
        lambda portal: portal.apply(
            "admin", backend(vault={"server": "https://other.example", "mount": "secret"})
        ),
        lambda portal: portal.apply(
            "admin", backend(store={"existing": {"kind": "SecretStore", "name": "other"}})
        ),
        lambda portal: portal.remove("admin", Ref("Tenant", "payments")),
    ],
    ids=["mapping", "address", "store", "tenant"],
)
def test_a_change_whose_base_moves_becomes_a_conflict(portal, pending, move):
    move(portal)
    assert state_of(pending) == "conflict"
    assert portal.events(change_id=pending.id)[-1]["action"] == "change.conflict"


def test_other_platform_changes_leave_it_approvable(portal, pending):
    portal.apply("admin", backend(description="Ours"), cluster("prod-ap-1", "prod"))
    portal.approve("payments-approver", pending)
    assert "prod-ap-1" in deliveries()


def test_grants_are_checked_again_at_commit(portal, pending):
    portal.apply("admin", tenant(backends=[{"name": "vault", "prefixes": ["payments/dev/"]}]))
    assert "no grant" in refusal_of(portal.approve, "payments-approver", pending).message
    assert (state_of(pending), deliveries()) == ("conflict", {})


def test_content_altered_in_the_database_is_not_what_was_approved(portal, pending):
    altered = mapping(to=["dev", "prod"], key="payments/${environment}/other")
    Change.objects.filter(id=pending.id).update(documents=[altered])
    assert refusal_of(portal.approve, "payments-approver", pending).status == 409
    assert deliveries() == {}


def test_an_edit_of_a_stale_form_is_a_conflict(portal):
    portal.commit(mapping())
    edit = read_documents(json.dumps(mapping(refreshInterval="2h")))
    stale = Proposal(edit, base_revision=0)
    assert (
        refusal_of(proposing.propose, portal.actor("payments-editor"), stale).code == "base-moved"
    )


def test_a_commit_and_its_events_are_one_transaction(portal, pending, monkeypatch):
    def fail(*arguments):
        raise OSError

    events = portal.events()
    monkeypatch.setattr("portal.changes.committing._events", fail)
    with pytest.raises(OSError):  # noqa: PT011
        portal.approve("payments-approver", pending)
    assert (state_of(pending), deliveries(), portal.events()) == ("pending", {}, events)
