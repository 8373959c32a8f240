"""Deciding about a change while somebody else alters it."""

import json

import pytest
from playwright.sync_api import expect

from portal.processes import Children
from tests.browser.browsing import add_cast, follow, press, serious_violations
from tests.support import documents
from tests.support.processes import ApiClient, Installation

AUTHOR, APPROVER = "payments-editor", "payments-approver"


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium):
    installation = Installation(tmp_path_factory.mktemp("review"), PORTAL_SYNC_INTERVAL="3600")
    made = add_cast(installation, "{name: create_token(SYSTEM, name)[1] for name in CAST}")
    installation.api = {name: ApiClient(installation.url, token) for name, token in made.items()}
    with Children() as children:
        installation.start_web(children)
        installation.api["admin"].apply(
            documents.environment("dev"),
            documents.environment("prod", approvals=1, breakGlass=[AUTHOR]),
            documents.backend(),
            documents.tenant(),
            documents.cluster("dev-1"),
            documents.cluster("prod-1", "prod"),
        )
        yield installation


def opened(browsing, user, change):
    page = browsing.window(user)
    page.goto(f"/changes/{change['id']}/")
    return page, page.get_by_role("main")


def test_an_edit_under_an_open_page_is_shown_and_asked_about_again(browsing, installation):
    change = installation.api[AUTHOR].apply(documents.mapping("ledger", to=["prod"]))
    approver, review = opened(browsing, APPROVER, change)
    author, form = opened(browsing, AUTHOR, change)

    follow(author, "Edit as YAML")
    edited = documents.mapping("ledger", to=["prod"], key="payments/prod/root")
    author.get_by_label("The mappings as YAML").fill(json.dumps(edited))
    press(author, "See the plan")
    expect(form).to_contain_text("Check the plan. Nothing has been changed yet.")
    press(author, "Confirm")

    expect(review).to_contain_text("This change was edited after you opened it")
    expect(review).to_contain_text("on 1 prod cluster the key payments/prod/root")
    expect(approver.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    assert serious_violations(approver) == []
    follow(approver, "Review it again")
    expect(review).to_contain_text("What differs")
    press(approver, "Approve")
    expect(review).to_contain_text(f"Committed by {APPROVER}")


@pytest.mark.parametrize(
    ("name", "user", "opener", "field", "button"),
    [
        ("refused", APPROVER, "Reject", "Reason", "Reject it"),
        ("urgent", AUTHOR, "Break glass", "Why this cannot wait", "Commit it now"),
    ],
)
def test_an_edit_behind_an_open_dialog_stops_the_decision(
    browsing, installation, name, user, opener, field, button
):
    api = installation.api[AUTHOR]
    change = api.apply(documents.mapping(name, to=["prod"]))
    page, main = opened(browsing, user, change)
    press(page, opener)
    page.get_by_label(field).fill("As discussed")
    edited = documents.mapping(name, to=["prod"], key="payments/prod/root")
    api.call("POST", f"changes/{change['id']}/revise/", {"documents": json.dumps(edited)})

    press(page, button)

    expect(main).to_contain_text("This change was edited after you opened it")
    assert api.get(f"changes/{change['id']}/")["state"] == "pending"
    press(page, opener)
    expect(page.get_by_label(field)).to_have_value("As discussed")
    browsing.forgive("409")


def test_a_request_for_changes_leads_its_author_to_the_form(browsing, installation):
    change = installation.api[AUTHOR].apply(documents.mapping("cache", to=["prod"]))
    request = f"changes/{change['id']}/request-changes/"
    installation.api[APPROVER].call("POST", request, {"text": "Slower"})
    author = browsing.window(AUTHOR)
    main = author.get_by_role("main")
    expect(main).to_contain_text(f"{APPROVER} has asked for changes: Slower")

    follow(author, "Create mapping cache")
    follow(author, "Edit")

    expect(main).to_contain_text("Edit the proposed mapping cache")


def test_back_and_reload_repeat_no_confirmation(browsing, installation):
    api = installation.api[AUTHOR]
    for interval in ("2h", "3h"):
        api.apply(documents.mapping("queue", refreshInterval=interval))
    page = browsing.window(AUTHOR)
    main, methods = page.get_by_role("main"), []
    page.goto("/tenants/payments/mappings/queue/revisions/1/rollback/")
    page.on("request", lambda request: methods.append(request.method))
    api.apply(documents.mapping("queue", refreshInterval="4h"))

    press(page, "Roll back")
    expect(main).to_contain_text("The plan has changed since you read it")
    page.reload()
    press(page, "Roll back")
    expect(main).to_contain_text("Committed")
    page.go_back()

    expect(main).to_contain_text("No change")
    assert methods.count("POST") == 2
    assert api.get("tenants/payments/mappings/queue/revisions/")["results"][0]["number"] == 4
