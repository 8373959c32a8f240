from portal.accounts import users
from tests.support.documents import environment, mapping
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import visit

EDITOR, APPROVER = "payments-editor", "payments-approver"


def test_changes_are_requested_made_and_approved(portal):
    url = f"/changes/{portal.apply(EDITOR, mapping(to=['prod'])).id}/"
    visit(portal, APPROVER, url).press("Send the request", {"request": "Name the Secret"})
    assert f"{APPROVER} has asked for changes" in visit(portal, EDITOR, url).text

    form = visit(portal, EDITOR, f"{url}edit/")
    broken = form.press("See the plan", {"source": "kind: [", "ticket": "OPS-7"})
    assert (broken.status, broken.values["source"]) == (400, "kind: [")
    source = form.values["source"] + "  target: {name: named}"
    edited = broken.press("See the plan", {"source": source}).press("Confirm")
    assert "Ticket OPS-7" in edited.text
    assert "Secret named" in edited.text
    assert "Committed by" in visit(portal, APPROVER, url).press("Approve").text


def test_the_editor_asks_for_a_required_ticket(portal):
    portal.commit(mapping())
    portal.apply("admin", environment("dev", requireTicket=True))
    form = visit(portal, EDITOR, "/tenants/payments/mappings/db/edit/")

    refused = form.press("Propose", {"spec.refreshInterval": "2h"})
    assert "needs a ticket" in refused.text
    assert "Committed" in refused.press("Propose", {"ticket": "OPS-8"}).text


def test_break_glass_is_in_the_inbox_until_it_is_reviewed(portal):
    portal.apply("admin", environment("prod", 1, breakGlass=[EDITOR]))
    url = f"/changes/{portal.apply(EDITOR, mapping(to=['prod'])).id}/"
    assert not visit(portal, APPROVER, url).offers("Commit it now")

    done = visit(portal, EDITOR, url).press("Commit it now", {"emergency": "Outage"})
    assert not done.offers("Record the review")
    assert "not yet reviewed" in visit(portal, APPROVER, "/review/").text
    visit(portal, APPROVER, url).press("Record the review", {"note": "Justified"})
    assert "not yet reviewed" not in visit(portal, APPROVER, "/review/").text


def test_two_person_administration_is_set_up_and_met_in_pages(portal):
    users.add_user(SYSTEM, "second", ["platform-admin"])
    page = visit(portal, "admin", "/new/administration/").press("Save", {"spec.twoPerson": "on"})
    assert "needs a second platform admin" in page.text

    change = visit(portal, "admin", "/environments/prod/edit/").press(
        "Save", {"spec.approvals": "0"}
    )
    assert "lowers the approvals from 1 to 0" in change.text
    assert not change.offers("Approve")
    assert "Committed by second" in visit(portal, "second", change.path).press("Approve").text
