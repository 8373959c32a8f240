import pytest
from django.contrib.auth.tokens import default_token_generator
from django.utils.http import urlsafe_base64_encode

from portal.accounts import users
from portal.accounts.models import User
from portal.tenants import people
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import visit

NEW = {"new_password1": "another long phrase", "new_password2": "another long phrase"}


def issued_now(portal):
    return users.issue_password_link(portal.actor("admin"), "stranger")


def issued_by_0_2_0(portal):
    user = portal.user("stranger")
    encoded_id = urlsafe_base64_encode(str(user.id).encode())
    return f"/set-password/{encoded_id}/{default_token_generator.make_token(user)}/"


@pytest.fixture(params=[issued_now, issued_by_0_2_0])
def link(request, empty_portal):
    User.objects.update(email="first@example.com")
    return request.param(empty_portal)


def test_a_link_outlasts_edits_of_the_address_and_works_once(empty_portal, link):
    assert visit(empty_portal, "", link).status == 200
    for address in ("second@example.com", "", "third@example.com"):
        visit(empty_portal, "admin", "/users/stranger/").press("Save address", {"email": address})
        assert empty_portal.user("stranger").email == address
    assert visit(empty_portal, "", link).press("Set password", NEW).path == "/sign-in/"
    assert visit(empty_portal, "", link).status == 403


def test_a_newer_link_voids_it(empty_portal, link):
    newer = issued_now(empty_portal)
    assert "replaced by a newer one" in visit(empty_portal, "", link).text
    assert visit(empty_portal, "", newer).status == 200


def test_a_link_for_somebody_else_does_not(empty_portal, link):
    users.issue_password_link(SYSTEM, "auditor")
    assert visit(empty_portal, "", link).status == 200


@pytest.mark.parametrize(
    "deactivate",
    [
        lambda: people.deactivate(SYSTEM, "stranger"),
        lambda: User.objects.filter(username="stranger").update(is_active=False),
    ],
    ids=["now", "before the upgrade"],
)
def test_a_deactivation_voids_it_for_good(empty_portal, link, deactivate):
    deactivate()
    assert visit(empty_portal, "", link).status == 403
    people.reactivate(SYSTEM, "stranger")
    assert visit(empty_portal, "", link).status == 403
    assert visit(empty_portal, "", issued_now(empty_portal)).status == 200


def test_it_expires(empty_portal, link, settings):
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert visit(empty_portal, "", link).status == 403
