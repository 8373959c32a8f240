"""Required groups, reasons, tickets, expiry, requests for changes, and edits."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.changes import reviewing, revising
from portal.changes.models import Change
from portal.changes.queries import changes_awaiting
from portal.changes.standing import Standing
from portal.policy.requirements import Requirement
from portal.tenants import people, service_accounts
from tests.api.client import Caller, problem
from tests.changes.support import refusal_of, warnings
from tests.support.documents import administration, environment, mapping, tenant
from tests.support.jobs import run_due_jobs

APPROVER, OWNER, EDITOR = "payments-approver", "payments-owner", "payments-editor"


def rule(portal, approvals=1, **spec):
    portal.apply("admin", environment("prod", approvals, **spec))


def propose(portal, **options):
    return portal.apply(EDITOR, mapping(to=["prod"]), **options)


def edit(portal, change, **spec):
    source = json.dumps(mapping(**{"to": ["prod"], **spec}))
    return revising.revise(portal.actor(EDITOR), change.id, source)


def groups(portal, **users_by_name):
    listed = [{"name": name, "users": names} for name, names in users_by_name.items()]
    portal.apply("admin", administration(groups=listed))


def test_one_person_speaks_for_one_group(portal):
    groups(portal, team=[APPROVER, OWNER], security=[APPROVER])
    rule(portal, 0, requiredGroups=["team", "security"])

    change = portal.approve(APPROVER, propose(portal))
    assert (change.state, change.approvals_needed) == ("pending", 2)
    assert portal.approve(OWNER, change).approved_by == [APPROVER, OWNER]


def test_a_quorum_without_the_group_is_not_enough_and_says_so_at_once(portal):
    groups(portal, security=["search-approver"])
    rule(portal, requiredGroups=["security"])

    change = propose(portal)
    assert "an approval from security" in warnings(change)["too-few-approvers"]
    portal.approve(APPROVER, change)
    assert Standing(portal.approve(OWNER, change)).unmet_groups == ["security"]


def test_joining_the_group_after_the_proposal_does_not_count(portal):
    rule(portal, requiredGroups=["security"])
    change = propose(portal)
    groups(portal, security=[APPROVER])
    assert portal.approve(APPROVER, change).state == "pending"


def test_people_are_moved_between_groups_to_fill_them_all():
    needed = Requirement(groups=frozenset("abc"))
    assert needed.unmet_groups([{"a", "b", "c"}, {"a", "b"}, {"a"}]) == []
    assert needed.unmet_groups([{"a", "b", "c"}, {"a"}, {"a"}]) == ["c"]


def test_an_owner_tightens_the_rule_and_cannot_loosen_the_environments(portal):
    stricter = [{"environment": "dev", "approvals": 2}, {"environment": "prod", "approvals": 0}]
    portal.apply(OWNER, tenant(approvalRules=stricter))

    assert portal.apply(EDITOR, mapping()).approvals_needed == 2
    assert portal.apply(EDITOR, mapping("other", to=["prod"])).approvals_needed == 1
    assert portal.apply("search-editor", mapping(tenant="search")).state == "committed"


def test_a_required_reason_and_ticket(portal):
    rule(portal, requireReason=True, requireTicket=True)

    assert {"reason-required", "ticket-required"} <= set(warnings(propose(portal, dry_run=True)))
    assert refusal_of(propose, portal, reason=" ", ticket="OPS-1").code == "reason-required"
    assert refusal_of(propose, portal, reason="New").code == "ticket-required"
    assert propose(portal, reason="New", ticket="OPS-1").ticket == "OPS-1"


def test_a_ticket_that_becomes_required_must_be_added_before_commit(portal):
    change = propose(portal)
    rule(portal, requireTicket=True)

    assert refusal_of(portal.approve, APPROVER, change).code == "ticket-required"
    revising.revise(portal.actor(EDITOR), change.id, ticket="OPS-2")
    assert portal.approve(APPROVER, change).state == "committed"


@pytest.mark.parametrize("noticed_by", ["worker", "approver"])
def test_a_change_expires(portal, monkeypatch, noticed_by):
    rule(portal, expiresAfter="1h")
    change = propose(portal)
    run_due_jobs("expire-changes")
    assert change in changes_awaiting(portal.actor(APPROVER))
    later = timezone.now() + timedelta(minutes=61)
    monkeypatch.setattr(timezone, "now", lambda: later)

    assert change not in changes_awaiting(portal.actor(APPROVER))
    if noticed_by == "worker":
        run_due_jobs("expire-changes")
    else:
        assert "within 1h" in refusal_of(portal.approve, APPROVER, change).message
    assert Change.objects.get(id=change.id).state == "expired"
    assert len(portal.events(action="change.expire")) == 1


def test_a_request_for_changes_holds_until_its_giver_approves(portal):
    change = propose(portal)
    reviewing.request_changes(portal.actor(OWNER), change.id, "Use the read-only key")

    assert portal.approve(APPROVER, change).state == "pending"
    assert portal.approve(OWNER, change).state == "committed"


def test_a_request_for_changes_takes_back_an_approval(portal):
    rule(portal, 2)
    change = portal.approve(OWNER, propose(portal))
    reviewing.request_changes(portal.actor(OWNER), change.id, "On second thoughts")
    assert Standing(change).approvals == []


def test_an_edit_voids_reviews_even_when_it_is_undone(portal):
    rule(portal, 2)
    first = portal.approve(APPROVER, propose(portal))
    reviewing.request_changes(portal.actor(OWNER), first.id, "Refresh it more often")

    edited = edit(portal, first, refreshInterval="15m")
    assert refusal_of(portal.approve, OWNER, first).code == "digest-mismatch"
    assert edited in changes_awaiting(portal.actor(APPROVER))
    undone = edit(portal, first)
    assert undone.digest == first.digest
    assert portal.approve(OWNER, undone).state == "pending"
    assert portal.approve(APPROVER, undone).state == "committed"
    assert len(portal.events(action="change.revise")) == 2


def test_an_edit_that_alters_nothing_keeps_approvals(portal):
    rule(portal, 2)
    change = portal.approve(APPROVER, propose(portal))
    assert len(Standing(edit(portal, change)).approvals) == 1


def test_an_edit_is_checked_like_a_proposal_and_a_bad_one_loses_nothing(portal):
    change, editor = propose(portal), portal.actor(EDITOR)

    assert refusal_of(edit, portal, change, key="search/prod/db").code == "key-not-granted"
    for stray in (mapping(tenant="search"), environment("prod")):
        assert refusal_of(revising.revise, editor, change.id, json.dumps(stray)).status == 422
    assert refusal_of(revising.revise, portal.actor(OWNER), change.id, reason="x").status == 403
    assert portal.approve(APPROVER, change).state == "committed"


def test_deactivation_voids_an_approval_for_good(portal):
    rule(portal, 2)
    change = portal.approve(APPROVER, propose(portal))
    people.deactivate(portal.actor("admin"), APPROVER)
    people.reactivate(portal.actor("admin"), APPROVER)

    assert portal.approve(OWNER, change).state == "pending"
    assert change in changes_awaiting(portal.actor(APPROVER))
    assert portal.approve(APPROVER, change).state == "committed"


def test_whoever_issued_a_service_accounts_token_is_an_author(portal):
    owner = portal.actor(OWNER)
    service_accounts.create(owner, "payments", "release")
    pipeline = Caller()
    secret = service_accounts.issue_token(owner, "payments", "release")[1]
    pipeline.client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {secret}"

    change = pipeline.apply(mapping(to=["prod"]))
    assert change["remainingApprovers"] == [APPROVER]
    assert not changes_awaiting(owner)
    approval = (f"changes/{change['id']}/approve/", {"digest": change["digest"]})
    assert problem(Caller(OWNER).request("POST", *approval), 403)["code"] == "own-change"


def test_a_prune_removes_what_is_left_out_in_the_same_change(portal):
    portal.commit(mapping("kept"), mapping("dropped"))
    portal.commit(mapping("index", "search"))

    change = portal.apply(EDITOR, mapping("kept"), mapping("new"), prune="payments")
    assert {d["name"]: d["action"] for d in change.plan["documents"]} == {
        "dropped": "remove",
        "new": "create",
    }
    assert refusal_of(portal.apply, EDITOR, mapping("kept"), prune="search").status == 404
    assert refusal_of(portal.apply, EDITOR, environment("dev"), prune="payments").status == 422
