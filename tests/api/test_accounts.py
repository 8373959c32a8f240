from django.test import Client

from tests.api.client import Caller, problem


def test_me_names_the_user_and_their_roles(admin, editor):
    me = editor.get("me/")
    assert (me["username"], me["tokenId"]) == ("payments-editor", str(editor.token.id))
    assert (me["roles"], me["tenantRoles"]) == ([], {"payments": "editor"})
    assert admin.get("me/")["roles"] == ["platform-admin"]


def test_a_session_does_not_open_the_api(portal):
    browser = Client()
    browser.force_login(portal.user("admin"))
    response = browser.get("/api/v1/me/")
    problem(response, 401)
    assert response["WWW-Authenticate"] == "Bearer"


def test_a_revoked_token_stops_working(portal, admin, editor):
    [token] = editor.list("tokens/")
    assert admin.list("tokens/", username="payments-editor") == [token]
    assert editor.secret not in str(token)
    assert editor.token.hash not in str(token)
    assert editor.request("DELETE", f"tokens/{token['id']}/").status_code == 204
    problem(editor.request("GET", "me/"), 401)
    assert [event["reason"] for event in portal.events(action="token.use")] == ["token-ended"]


def test_users_are_added_and_given_roles(admin):
    response = admin.request("POST", "users/", {"username": "Deploy@example.com"})
    assert (response.status_code, response.json()["roles"]) == (201, [])
    path = "users/deploy@example.com/"
    user = admin.call("PUT", f"{path}roles/", {"roles": ["auditor"]})
    assert user == admin.get(path)
    assert user in admin.list("users/")
    assert Caller("deploy@example.com").get("me/")["roles"] == ["auditor"]


def test_errors_about_users_name_the_field_that_was_sent(admin):
    assert problem(admin.request("POST", "users/", {"username": "a b"}), 400)["field"] == "username"
    response = admin.request("PUT", "users/auditor/roles/", {"roles": ["root"]})
    assert problem(response, 400)["message"] == "Use one of: platform-admin, auditor."
    problem(admin.request("POST", "users/", {"username": "auditor"}), 409)
    problem(admin.request("PUT", "users/admin/roles/", {"roles": []}), 409)
