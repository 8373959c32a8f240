"""What is typed outlives a reload, a link and the session. A credential does not."""

import re

import pytest
from playwright.sync_api import expect

from portal.documents.screening import credential_in_new
from portal.processes import Children
from tests.browser.browsing import add_cast, follow, press, serious_violations, sign_in
from tests.support import documents
from tests.support.processes import ApiClient, Installation

NEW = "/new/mapping/payments/"
TOKEN = "hvs." + "a1B2" * 6
REFUSED_BY_THE_SERVER = [
    TOKEN,
    "-----BEGIN PRIVATE KEY-----\n" + "A" * 64,
    "LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQ",
    "AKIA" + "A" * 16,
    "aws_secret_access_key = " + "a" * 40,
    "ghp_" + "a" * 36,
    "glpat-" + "a" * 20,
    "xoxb-" + "1" * 8,
    "spt_" + "a" * 43,
    "AIza" + "a" * 35,
    "sk_live_" + "a" * 20,
    "eyJ" + "a" * 12 + ".eyJ" + "a" * 12,
    "postgres://app:long-enough@db/app",
    "https://hooks.slack.com/services/T1/B1/" + "a" * 20,
]
ONLY_IN_PASTED_FILES = [
    "apiVersion: v1\nkind: Secret\ndata: {a: Yg==}",
    '{"kind": "Secret", "data": {"a": "Yg=="}}',
    "apiVersion: v1\nkind: Config\nusers: []",
    "db:\n  rootPassword: two words",
    "db:\n  password: |\n    plain",
    "env:\n- name: API_TOKEN\n  value: plain",
]
HARMLESS = [
    "kind: ExternalSecret\nspec:\n  secretStoreRef: {kind: SecretStore}",
    "- secretKey: password\n  remoteRef: {key: payments/dev/token, property: password}",
    "password: '{{ .password }}'\ntoken: |\n  {{ .token }}",
    '{"value": "password: \\"{{ .password }}\\"", "trustedProfileToken": true}',
    "password: ref+vault://secret/payments/db#password",
    "Is this the right token: the read-only one?",
    "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t",
]


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium):
    installation = Installation(tmp_path_factory.mktemp("drafts"), PORTAL_SYNC_INTERVAL="3600")
    made = add_cast(installation, "{name: create_token(SYSTEM, name)[1] for name in CAST}")
    installation.api = {name: ApiClient(installation.url, token) for name, token in made.items()}
    with Children() as children:
        installation.start_web(children)
        installation.api["admin"].apply(
            documents.environment("dev"),
            documents.environment("prod", approvals=1),
            documents.backend(),
            documents.tenant(),
            documents.cluster("dev-1"),
            documents.cluster("prod-1", "prod"),
        )
        yield installation


def window(browsing, user, url):
    """`page.questions` counts how often the browser has asked before leaving."""
    page = browsing.window(user)
    page.questions = []
    page.on("dialog", lambda dialog: page.questions.append(dialog.type) or dialog.accept())
    page.goto(url)
    return page


def type_into(page, label, text):
    """With a click, since a browser asks before leaving only a page that has been touched."""
    box = page.get_by_label(label, exact=True).last
    box.click()
    box.fill(text)
    return box


def storage(page):
    return page.evaluate("JSON.stringify([{...sessionStorage}, {...localStorage}])")


def test_a_mapping_outlives_a_reload_a_link_and_the_session_until_it_is_saved(browsing):
    page = window(browsing, "payments-editor", NEW)
    name = type_into(page, "Name", "kept")
    type_into(page, "Backend key", "payments/dev/kept")
    press(page, "Basic auth")
    keys = page.get_by_label("Backend key")
    expect(keys).to_have_count(2)
    page.reload()
    expect(keys.nth(1)).to_have_value("payments/dev/kept")
    type_into(page, "Reason", "Because")
    follow(page, "Mappings")
    expect(page.get_by_role("heading", name="Mappings", exact=True)).to_be_visible()
    page.go_back()
    expect(page.get_by_text("This is your unsaved draft")).to_be_visible()
    expect(page.locator("#preview")).to_contain_text("Reaches 1 cluster")
    assert page.questions == ["beforeunload"] * 2

    page.context.clear_cookies()
    name.fill("kept-2")
    expect(page.get_by_text("no longer signed in")).to_be_visible()
    assert serious_violations(page) == []
    name.fill("kept-3")
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, "payments-editor")
    expect(name).to_have_value("kept-3")
    expect(page.get_by_label("Reason")).to_have_value("Because")
    press(page, "Propose")
    expect(page.get_by_text("Committed: Create mapping kept-3")).to_be_visible()
    assert (len(page.questions), "Because" in storage(page)) == (2, False)


@pytest.mark.parametrize("signs_out", [True, False])
def test_the_next_user_of_the_browser_gets_no_draft(browsing, signs_out):
    page = window(browsing, "payments-editor", NEW)
    name = type_into(page, "Name", "private")
    if signs_out:
        press(page, "Account of payments-editor")
        press(page, "Sign out")
    else:
        page.context.clear_cookies()
        page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.wait_for_load_state()
    assert ("private" in storage(page)) is not signs_out
    sign_in(page, "payments-owner")
    page.goto(NEW)
    expect(page.locator("#preview")).to_contain_text("unfinished")
    assert (name.input_value(), "private" in storage(page)) == ("", False)


def test_a_credential_is_never_kept(browsing):
    page = window(browsing, "admin", "/new/cluster/")
    type_into(page, "Token", "typed-only-once")
    name = type_into(page, "Name", "dev-2")
    assert "typed-only-once" not in storage(page)
    page.reload()
    expect(name).to_have_value("dev-2")
    expect(page.get_by_label("Token", exact=True)).to_have_value("")
    follow(page, "Discard it")
    expect(name).to_have_value("")

    type_into(page, "Description", f"Its token is {TOKEN}")
    expect(page.get_by_text("keeps no draft")).to_be_visible()
    assert TOKEN not in storage(page)

    assert all(map(credential_in_new, REFUSED_BY_THE_SERVER))
    refused = page.evaluate(
        """texts => import("/static/credentials.js")
            .then(module => texts.filter(module.seemsToHoldCredential))""",
        [*REFUSED_BY_THE_SERVER, *ONLY_IN_PASTED_FILES, *HARMLESS],
    )
    assert refused == [*REFUSED_BY_THE_SERVER, *ONLY_IN_PASTED_FILES]


def test_a_restored_draft_does_not_overwrite_a_newer_revision_unasked(browsing, installation):
    api = installation.api["payments-owner"]
    api.apply(documents.mapping("shared"))
    page = window(browsing, "payments-editor", "/tenants/payments/mappings/shared/edit/")
    interval = type_into(page, "Refresh interval", "3h")
    api.apply(documents.mapping("shared", refreshInterval="2h"))
    page.reload()
    expect(page.locator(".diff .dropped")).to_contain_text("refreshInterval: 2h")
    expect(interval).to_have_value("3h")
    press(page, "Propose")
    expect(page.get_by_role("alert").filter(has_text="is at revision 2 now")).to_be_visible()
    press(page, "Go on with my draft")
    expect(page.get_by_text("Your draft is out of date")).to_have_count(0)
    press(page, "Propose")
    expect(page.get_by_text("Committed: Update mapping shared")).to_be_visible()


def test_a_comment_outlives_the_session_and_is_forgotten_once_posted(browsing, installation):
    installation.api["payments-editor"].apply(documents.mapping("waiting", to=["prod"]))
    page = window(browsing, "payments-approver", "/")
    follow(page, "Review: Create mapping waiting")
    comment = type_into(page, "Your comment", "Which key is this?")
    page.context.clear_cookies()
    expect(page.get_by_text("no longer signed in")).to_be_visible()  # The live region's request.
    press(page, "Comment")
    sign_in(page, "payments-approver")
    expect(page).to_have_url(re.compile("/changes/"))
    expect(comment).to_have_value("Which key is this?")
    press(page, "Comment")
    expect(page.get_by_text("Your comment is added")).to_be_visible()
    assert (comment.input_value(), page.questions) == ("", [])
