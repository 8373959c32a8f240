"""Sign-on against a real provider, where the browser enforces the content security policy."""

import re

import pytest
from playwright.sync_api import expect

from portal.processes import Children
from tests.browser.browsing import PASSWORD, add_cast, follow, press, serious_violations
from tests.support.people import App
from tests.support.processes import Installation
from tests.support.provider import oidc_provider

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

GROUP_AS_EDITOR = """Portal().apply("admin", {
    "apiVersion": "secret-portal/v1", "kind": "Tenant", "metadata": {"name": "payments"},
    "spec": {"members": [{"group": "Payments team", "role": "editor"}]},
}).state"""


@pytest.fixture(scope="module")
def provider():
    with oidc_provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium, provider):
    installation = Installation(
        tmp_path_factory.mktemp("sign-on"),
        PORTAL_OIDC_ISSUER=provider.url,
        PORTAL_OIDC_CLIENT_ID="portal",
        PORTAL_OIDC_CLIENT_SECRET="client-secret",
        PORTAL_OIDC_NAME="Example ID",
    )
    add_cast(installation, GROUP_AS_EDITOR)
    with Children() as children:
        installation.start_web(children)
        yield installation


def window(browsing, user=""):
    page = browsing.window(user)
    # The provider's own page asks other sites for its looks, which are left empty here.
    page.route(re.compile("^https://"), lambda route: route.fulfill(body=""))
    page.route("**/favicon.ico", lambda route: route.fulfill(body=""))
    return page


def authorize(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    press(page, "Authorize")
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()


def test_a_group_gives_a_role_until_the_provider_stops_naming_it(browsing, provider):
    provider.set_user("00u1", preferred_username="maya", groups=["Payments team"])
    page = window(browsing)
    page.goto("/tenants/payments/")
    assert serious_violations(page) == []
    follow(page, "Sign in with Example ID")
    authorize(page, "00u1")
    expect(page.get_by_role("listitem").filter(has_text="Payments team")).to_contain_text("maya")

    press(page, "Account of maya")
    press(page, "Sign out")
    provider.set_user("00u1", preferred_username="maya", groups=[])
    follow(page, "Sign in with Example ID")
    authorize(page, "00u1")
    expect(page.get_by_role("main")).to_contain_text("in no tenant yet")


def test_an_overage_is_explained_and_takes_no_role(browsing, provider):
    for claims in ({"groups": ["Payments team"]}, {"hasgroups": True}):
        provider.set_user("00u3", preferred_username="o'neill@example.com", **claims)
        page = window(browsing)
        page.goto("/tenants/payments/")
        follow(page, "Sign in with Example ID")
        authorize(page, "00u3")
    expect(page.get_by_role("status")).to_contain_text("groups assigned to the application")
    expect(page.get_by_role("listitem").filter(has_text="Payments team")).to_contain_text("o'neill")


def test_neither_a_reload_nor_back_makes_or_shows_another_token(browsing):
    page = window(browsing, "stranger")
    page.goto("/tokens/")
    page.get_by_label("Label").fill("CI")
    press(page, "Create token")
    expect(page.locator("#once")).to_contain_text("spt_")
    for move in (page.reload, page.go_back, page.go_forward):
        move()
        expect(page.locator("#once")).to_have_count(0)
    page.goto("/tokens/")
    expect(page.get_by_role("button", name="Revoke", exact=True)).to_have_count(1)


def test_a_local_user_adds_a_second_factor_and_later_moves_to_the_provider(browsing, provider):
    page = window(browsing, "auditor")
    page.goto("/account/")
    follow(page, "Set up")
    page.get_by_label("Code from the app").fill(App(page.locator("#key").inner_text()).code())
    page.get_by_label("Your password").fill(PASSWORD)
    press(page, "Turn on")
    recovery_codes = page.locator("#once").inner_text().split()
    assert serious_violations(page) == []
    page.reload()
    expect(page.get_by_role("main")).to_contain_text("10 left")
    expect(page.locator("#once, #key")).to_have_count(0)

    page = window(browsing)
    page.goto("/account/")
    page.get_by_label("Username").fill("auditor")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    page.get_by_label("Code").fill(recovery_codes[0])
    assert serious_violations(page) == []
    press(page, "Continue")

    press(page, "Link my account")
    dialog = page.locator("#link")
    dialog.get_by_label("Your password").fill(PASSWORD)
    dialog.get_by_label("Code").fill(recovery_codes[1])
    dialog.get_by_role("button", name="Link my account").click()
    authorize(page, "00u2")
    expect(page.get_by_role("main")).to_contain_text("From now on, sign in with Example ID")
    expect(page.get_by_role("button", name="Account of auditor")).to_be_visible()
