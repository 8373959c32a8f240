import re

import pytest

from portal.accounts import tokens, users
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import client_of, visit

PASSWORD = "correct horse battery"
NEW = {"new_password1": "another long phrase", "new_password2": "another long phrase"}


@pytest.fixture
def portal(empty_portal):
    users.set_password(SYSTEM, empty_portal.user("auditor"), PASSWORD)
    return empty_portal


def sign_in(portal, url="/", name="auditor", password=PASSWORD):
    return visit(portal, "", url).press("Sign in", {"username": name, "password": password})


def test_signing_in_returns_to_the_page_asked_for_and_signing_out_ends_it(portal):
    page = sign_in(portal, "/users/", " Auditor ")
    assert page.path == "/users/"
    assert page.press("Sign out").path == "/sign-in/"
    assert page.client.get("/users/").status_code == 302
    actions = [event["action"] for event in portal.events(actor_name="auditor")]
    assert actions == ["session.sign-in", "session.sign-out"]


@pytest.mark.parametrize("target", ["https://other.example/", "//other.example/", "/\\other"])
def test_signing_in_never_leads_to_another_site(portal, target):
    assert sign_in(portal, f"/sign-in/?next={target}").response.redirect_chain == [("/", 302)]


def test_a_wrong_password_is_recorded_and_not_shown(portal):
    page = sign_in(portal, password="not the password")
    assert "correct username and password" in page.text
    assert "not the password" not in page.html
    assert [event["outcome"] for event in portal.events(action="session.sign-in")] == ["refused"]


def test_an_htmx_request_without_a_session_leads_to_sign_in_and_then_back(portal):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/mappings/?q=db"}
    for send in (client_of(portal, "").get, client_of(portal, "").post):
        response = send("/new/mapping/payments/", headers=headers)
        assert response.status_code == 200
        assert response["HX-Redirect"] == "/sign-in/?next=/mappings/%3Fq%3Ddb"


def test_an_added_user_sets_a_password_through_a_link_that_works_once(portal):
    page = visit(portal, "admin", "/new/user/").press("Add user", {"name": " New ", "roles": []})
    link = re.search(r"/set-password/\S+/", page.press("Make a password link").text)[0]
    weak = visit(portal, "", link).press("Set password", dict.fromkeys(NEW, "short"))
    assert "too short" in weak.text
    assert weak.press("Set password", NEW).path == "/sign-in/"
    assert "in no tenant yet" in sign_in(portal, "/", "new", NEW["new_password1"]).text
    assert visit(portal, "", link).status == 403
    outcomes = [event["outcome"] for event in portal.events(action="user.set-password")]
    assert outcomes[-2:] == ["success", "refused"]


@pytest.mark.parametrize("link", ["/set-password/x/y/", "/set-password/YWJj/y/"])
def test_a_mangled_link_is_refused(portal, link):
    assert "has expired" in visit(portal, "", link).text


def test_a_taken_name_keeps_what_was_typed(portal):
    typed = {"name": "admin", "roles": "auditor"}
    page = visit(portal, "admin", "/new/user/").press("Add user", typed)
    assert (page.status, "exists already" in page.text) == (409, True)
    assert typed.items() <= page.values.items()


def test_changing_ones_password_needs_the_old_one_and_ends_other_sessions(portal):
    other = client_of(portal, "auditor")
    page = visit(portal, "auditor", "/password/")
    page = page.press("Change password", NEW | {"old_password": "wrong"})
    assert portal.user("auditor").check_password(PASSWORD)
    assert page.press("Change password", NEW | {"old_password": PASSWORD}).path == "/"
    assert portal.user("auditor").check_password(NEW["new_password1"])
    assert other.get("/").status_code == 302


def test_roles_are_saved_but_the_last_admin_stays(portal):
    visit(portal, "admin", "/users/stranger/").press("Save roles", {"roles": "auditor"})
    assert portal.actor("stranger").installation_roles == {"auditor"}
    page = visit(portal, "admin", "/users/admin/").press("Save roles", {"roles": None})
    assert "last platform admin" in page.text
    assert portal.actor("admin").is_platform_admin


def test_a_token_is_shown_once_and_can_be_revoked(portal):
    page = visit(portal, "stranger", "/tokens/").press("Create token", {"label": "CI", "days": "0"})
    assert "from 1 to" in page.text
    page = page.press("Create token", {"days": "30"})
    secret = re.search(r"spt_[\w-]{43}", page.html)[0]
    assert tokens.authenticate_token(SYSTEM, secret).label == "CI"
    page = visit(portal, "stranger", "/tokens/")
    assert secret not in page.html
    assert "No tokens" in page.press("Revoke it").text
    assert tokens.authenticate_token(SYSTEM, secret) is None
