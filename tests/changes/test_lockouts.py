import pytest

from portal.accounts import users
from portal.tenants import people
from tests.api.client import Caller, problem
from tests.changes.support import refusal_of, warnings
from tests.support.documents import administration, environment, tenant
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import sign_on
from tests.web.pages import visit

OWNER = "payments-owner"
ADMINS = {"group": "admins", "role": "platform-admin"}


def owner(**who):
    return {"role": "owner", **who}


@pytest.mark.parametrize(
    "members",
    [
        [],
        [{"user": "admin", "role": "platform-admin"}],
        [{"user": "stranger", "role": "auditor"}],
        [{"user": "stranger", "role": "platform-admin", "until": "2020-01-01"}],
        [{"user": "search-owner", "role": "platform-admin"}],
        [ADMINS],
    ],
    ids=["alone", "named twice", "an auditor", "ended", "deactivated", "an empty group"],
)
def test_the_only_admin_cannot_turn_on_two_person_administration(portal, members):
    people.deactivate(SYSTEM, "search-owner")
    refusal = refusal_of(portal.apply, "admin", administration(twoPerson=True, members=members))
    assert (refusal.status, refusal.code) == (409, "lone-admin")


@pytest.mark.parametrize(
    "spec",
    [
        {"members": [{"user": "stranger", "role": "platform-admin"}]},
        {"members": [ADMINS], "groups": [{"name": "admins", "users": ["stranger"]}]},
        {"members": [ADMINS | {"group": "sre"}]},
    ],
    ids=["a user", "a local group", "the provider's group"],
)
def test_the_same_change_can_name_the_second_admin(portal, spec):
    sign_on("maya", "sre")
    assert portal.apply("admin", administration(twoPerson=True, **spec)).state == "committed"


def test_an_admin_who_is_left_alone_later_can_still_narrow_and_is_warned(portal):
    users.add_user(SYSTEM, "second", ["platform-admin"])
    auditors = [{"user": "stranger", "role": "auditor"}]
    portal.apply("admin", administration(twoPerson=True, members=auditors))
    people.deactivate(portal.actor("admin"), "second")
    change = portal.apply("admin", administration(twoPerson=True))
    assert (change.state, "lone-admin" in warnings(change)) == ("committed", True)
    assert "too-few-approvers" in warnings(portal.apply("admin", environment("prod", 0)))


@pytest.mark.parametrize(
    "members",
    [
        [],
        [{"user": OWNER, "role": "approver"}],
        [owner(user=OWNER, until="2020-01-01")],
        [owner(user=OWNER, until="2999-01-01")],
        [owner(user="search-owner")],
        [owner(group="nobody")],
    ],
    ids=["removed", "demoted", "ended", "ending", "to a deactivated user", "to an empty group"],
)
def test_the_last_owner_cannot_step_down_but_an_admin_can_remove_them(portal, members):
    people.deactivate(SYSTEM, "search-owner")
    assert refusal_of(portal.apply, OWNER, tenant(members=members)).code == "last-owner"
    assert portal.apply("admin", tenant(members=members)).state == "committed"


@pytest.mark.parametrize("successor", [owner(user="stranger"), owner(group="leads")])
def test_the_last_owner_can_hand_over(portal, successor):
    sign_on("maya", "leads")
    assert portal.apply(OWNER, tenant(members=[successor])).state == "committed"


def test_a_last_owner_with_an_end_date_still_edits_the_other_members(portal):
    ending = owner(user=OWNER, until="2999-01-01")
    portal.apply("admin", tenant(members=[ending]))
    members = [ending, {"user": "stranger", "role": "viewer"}]
    assert portal.apply(OWNER, tenant(members=members)).state == "committed"


def test_pages_and_the_api_say_why(portal):
    page = visit(portal, "admin", "/new/administration/").press("Save", {"spec.twoPerson": "on"})
    assert "First give another user that role" in page.text

    page = visit(portal, OWNER, "/tenants/payments/edit/")
    role = next(name for name, value in page.values.items() if value == "owner")
    assert "without an owner" in page.press("Save", {role: "viewer"}).text
    answer = Caller(OWNER).request("POST", "apply/", [tenant(members=[])])
    assert problem(answer, 409)["code"] == "last-owner"
