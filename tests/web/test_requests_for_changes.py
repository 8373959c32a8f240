"""Where a waiting change's standing shows, and what the Review badge counts."""

import pytest

from portal.changes import break_glass, reviewing, revising
from portal.changes.queries import open_requests
from portal.changes.standing import Standing
from portal.tenants import people
from portal.web.context import Frame
from tests.changes.support import members
from tests.support import documents
from tests.support.people import sign_on
from tests.web.pages import visit

AUTHOR, APPROVER = "payments-editor", "payments-approver"
ASKED = "payments-approver has asked for changes: Use the read-only key"


@pytest.fixture
def change(portal):
    portal.commit(documents.mapping())
    return portal.apply(AUTHOR, documents.mapping(to=["dev", "prod"]))


def send_back(portal, change):
    reviewing.request_changes(portal.actor(APPROVER), change.id, "Use the read-only key")


def badge(portal, who):
    return Frame(portal.actor(who), "/").reviews_due


def text(portal, change, who=AUTHOR):
    return visit(portal, who, f"/changes/{change.id}/").text


def test_a_request_shows_on_the_overview_in_both_inboxes_and_on_the_mapping(portal, change):
    places = [
        (AUTHOR, "/"),
        (AUTHOR, "/review/"),
        (APPROVER, "/review/"),
        ("payments-viewer", "/tenants/payments/mappings/db/"),
    ]

    def shown():
        return [ASKED in visit(portal, who, url).text for who, url in places]

    send_back(portal, change)
    assert shown() == [True] * 4
    assert (badge(portal, AUTHOR), badge(portal, APPROVER)) == (1, 0)

    revising.revise(portal.actor(AUTHOR), change.id, reason="It is the read-only key")
    assert shown() == [False] * 4
    assert (badge(portal, AUTHOR), badge(portal, APPROVER)) == (0, 1)


@pytest.mark.parametrize("ending", ["approval", "role", "deactivation"])
def test_lists_drop_a_request_when_it_stops_holding_the_change_back(portal, change, ending):
    portal.apply("admin", documents.environment("prod", approvals=2))
    send_back(portal, change)
    assert open_requests().count() == 1
    if ending == "approval":
        portal.approve(APPROVER, change)
    elif ending == "role":
        portal.apply("admin", documents.tenant(members=members(editor="editor", owner="owner")))
    else:
        people.deactivate(portal.actor("admin"), APPROVER)
        people.reactivate(portal.actor("admin"), APPROVER)
    assert (list(open_requests()), Standing(change).objectors) == ([], [])


def test_only_those_who_may_review_a_break_glass_have_it_counted(portal, change):
    portal.apply("admin", documents.environment("prod", 1, breakGlass=[AUTHOR]))
    urgent = portal.apply(AUTHOR, documents.mapping("urgent", to=["prod"]))
    break_glass.break_glass(portal.actor(AUTHOR), urgent.id, urgent.digest, reason="Now")

    counts = {who: badge(portal, who) for who in ("auditor", "payments-viewer", AUTHOR, "admin")}

    assert counts == {"auditor": 0, "payments-viewer": 0, AUTHOR: 0, "admin": 1}
    inbox = visit(portal, "auditor", "/review/").text
    assert "Break-glass, for others to review Create mapping urgent" in inbox


def test_the_count_is_full_only_when_the_rule_is_met(portal):
    sign_on("sam", "security")
    tenant = documents.tenant()
    tenant["spec"]["members"].append({"user": "sam", "role": "approver"})
    portal.apply("admin", tenant, documents.environment("prod", 2, requiredGroups=["security"]))
    change = portal.apply(AUTHOR, documents.mapping(to=["prod"]))

    portal.approve(APPROVER, change)
    portal.approve("payments-owner", change)
    assert "1 of 2" in text(portal, change)
    portal.approve("sam", change)
    assert "3 given, 2 needed" in text(portal, change)
    page = visit(portal, AUTHOR, "/tenants/payments/mappings/db/remove/")
    assert "2 approvals (one of them from security)" in page.text


def test_a_change_whose_author_is_gone_says_so(portal, change):
    assert "author is gone" not in text(portal, change, APPROVER)
    people.deactivate(portal.actor("admin"), AUTHOR)

    page = visit(portal, APPROVER, f"/changes/{change.id}/")

    assert "Its author is gone: payments-editor has been deactivated" in page.text
    assert not page.offers("Send the request")
