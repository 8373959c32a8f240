"""Pages about accounts offer only what will work, and give the refusal's own reason."""

import re

import pytest

from portal.accounts import second_factor, users
from portal.accounts.models import SecondFactor
from portal.notifications import networks
from portal.tenants import people, service_accounts
from tests.changes.support import refusal_of
from tests.notifications.support import add_channel
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import administer
from tests.web.pages import visit

CI = "/tenants/payments/service-accounts/ci/"
# The page, its button, and the function behind that with its arguments.
GUARDED = [
    ("/users/stranger/", "Make a password link", users.issue_password_link, ["stranger"]),
    ("/users/stranger/", "Save roles", users.set_roles, ["stranger", ["auditor"]]),
    ("/users/auditor/", "Save address", users.set_email, ["auditor", "b@example.com"]),
    ("/users/auditor/", "Remove it", second_factor.reset, ["auditor"]),
    ("/users/search-owner/", "Reactivate user", people.reactivate, ["search-owner"]),
    (CI, "Create token", service_accounts.issue_token, ["payments", "ci"]),
]


@pytest.fixture
def portal(portal_without_clusters):
    SecondFactor.objects.create(user=portal_without_clusters.user("auditor"), last_step=0)
    users.set_email(SYSTEM, "auditor", "a@example.com")
    people.deactivate(SYSTEM, "search-owner")
    service_accounts.create(SYSTEM, "payments", "ci", role="viewer")
    return portal_without_clusters


def enabled_roles(page):
    controls = re.findall(
        r'<(?:input type="checkbox"|option)[^>]* value="([-a-z]+)"([^>]*)>', page.html
    )
    roles = {"platform-admin", "auditor", "editor", "viewer"}
    return {value for value, rest in controls if "disabled" not in rest} & roles


@pytest.mark.parametrize(("url", "button", "act", "arguments"), GUARDED)
def test_two_person_administration_puts_its_reason_in_place_of_the_button(
    portal, url, button, act, arguments
):
    page = visit(portal, "admin", url)
    assert (page.offers(button), "Two-person" in page.text) == (True, False)
    administer(two_person=True)
    page = visit(portal, "admin", url)
    assert not page.offers(button)
    assert refusal_of(act, portal.actor("admin"), *arguments).message in page.text
    assert "Two-person" not in visit(portal, "auditor", url).text


def test_under_it_what_narrows_or_is_ones_own_is_still_offered_and_works(portal):
    administer(two_person=True)
    page = visit(portal, "admin", "/notifications/networks/")
    assert (page.offers("Save"), "cannot add or widen" in page.text) == (False, True)
    networks.set_networks(SYSTEM, ["10.0.0.0/8"])
    page = visit(portal, "admin", "/users/auditor/")
    assert enabled_roles(page) == {"auditor"}
    assert "roles are saved" in page.press("Save roles", {"roles": None}).text
    for name in ("admin", "stranger"):
        page = visit(portal, "admin", f"/users/{name}/")
        assert "address is saved" in page.press("Save address", {"email": "c@example.com"}).text
    page = visit(portal, "admin", "/notifications/networks/")
    assert "ranges are saved" in page.press("Save", {"networks": "10.1.0.0/16"}).text

    page = visit(portal, "admin", CI)
    assert enabled_roles(page) == {"viewer"}
    assert "is saved" in page.press("Save", {"description": "Plans"}).text
    page = visit(portal, "payments-owner", CI)
    assert enabled_roles(page) == {"viewer", "editor"}
    assert "spt_" in page.press("Create token", {"label": "CI"}).text


def test_under_it_nothing_new_comes_with_advice_that_cannot_be_followed(portal):
    administer(two_person=True)
    page = visit(portal, "admin", "/new/user/")
    assert (enabled_roles(page), "Administration document" in page.text) == (set(), True)
    page = page.press("Add user", {"name": "o'neill"})
    assert "Now give" not in page.text
    assert """secret-portal user password-link 'o'"'"'neill'""" in page.text
    page = visit(portal, "admin", "/tenants/payments/service-accounts/")
    assert "Now give" not in page.press("Add service account", {"name": "cd"}).text


def test_the_last_admin_is_offered_no_way_out_of_the_role(portal):
    page = visit(portal, "admin", "/users/admin/")
    assert "last platform admin" in page.text
    assert (page.offers("Deactivate user"), enabled_roles(page)) == (False, {"auditor"})
    assert "roles are saved" in page.press("Save roles").text

    users.set_roles(SYSTEM, "stranger", ["platform-admin"])
    page = visit(portal, "admin", "/users/admin/")
    assert page.offers("Deactivate user")
    assert enabled_roles(page) == {"auditor", "platform-admin"}


def test_no_test_is_offered_that_cannot_be_sent(portal):
    channel, _ = add_channel(portal, "team@example.com", kind="email")
    page = visit(portal, "admin", f"/notifications/channels/{channel.id}/")
    assert (page.offers("Send a test"), "PORTAL_SMTP_URL" in page.text) == (False, True)

    channel, _ = add_channel(portal, "https://hooks.example/in")
    page = visit(portal, "admin", f"/notifications/channels/{channel.id}/")
    assert page.offers("Send a test")
    assert not page.press("Save", {"state": "disabled"}).offers("Send a test")
