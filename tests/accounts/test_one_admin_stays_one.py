import pytest

from portal.accounts import second_factor, users
from portal.accounts.models import SecondFactor
from portal.refusals import Forbidden
from portal.tenants import people, service_accounts
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import administer

ACTS = {
    "add": lambda actor: users.add_user(actor, "second", ["platform-admin"]),
    "promote": lambda actor: users.set_roles(actor, "stranger", ["auditor"]),
    "password link": lambda actor: users.issue_password_link(actor, "payments-approver"),
    "second factor": lambda actor: second_factor.reset(actor, "auditor"),
    "reactivate": lambda actor: people.reactivate(actor, "search-owner"),
    "token": lambda actor: service_accounts.issue_token(actor, "payments", "ci"),
    "editor": lambda actor: service_accounts.update(actor, "payments", "ci", role="editor"),
}


@pytest.fixture
def flags(portal):
    SecondFactor.objects.create(user=portal.user("auditor"), last_step=0)
    people.deactivate(SYSTEM, "search-owner")
    service_accounts.create(SYSTEM, "payments", "ci", role="viewer")
    return lambda: [event["actor_name"] for event in portal.events(action="access.weaken")]


@pytest.mark.parametrize("act", ACTS.values(), ids=ACTS)
def test_without_the_rule_it_is_flagged(portal, flags, act):
    act(portal.actor("admin"))
    assert flags() == ["admin"]


@pytest.mark.parametrize("act", ACTS.values(), ids=ACTS)
def test_under_the_rule_only_the_server_can_and_that_is_flagged(portal, flags, act):
    administer(two_person=True)
    with pytest.raises(Forbidden, match="Two-person"):
        act(portal.actor("admin"))
    assert portal.events()[-1]["reason"] == "two-person"
    assert flags() == []
    act(SYSTEM)
    assert flags() == ["tests"]


def test_narrowing_and_an_owners_own_tenant_need_nobody_else(portal, flags):
    administer(two_person=True)
    admin = portal.actor("admin")
    users.add_user(admin, "newcomer")
    users.set_roles(admin, "auditor", [])
    people.deactivate(admin, "stranger")
    ACTS["token"](portal.actor("payments-owner"))
    assert flags() == []


def test_an_admin_cannot_divert_somebodys_alerts(portal):
    administer(two_person=True)
    users.set_email(portal.actor("admin"), "auditor", "auditor@example.com")
    with pytest.raises(Forbidden, match="Two-person"):
        users.set_email(portal.actor("admin"), "auditor", "admin@example.com")


def test_the_administration_document_turns_the_rule_on_and_is_the_way_in(portal):
    users.set_roles(SYSTEM, "auditor", ["platform-admin"])
    portal.apply("admin", documents.document("Administration", "portal", {"twoPerson": True}))
    with pytest.raises(Forbidden, match="Administration document"):
        ACTS["promote"](portal.actor("admin"))
    spec = {"twoPerson": True, "members": [{"user": "stranger", "role": "auditor"}]}
    change = portal.apply("admin", documents.document("Administration", "portal", spec))
    assert not portal.actor("stranger").installation_roles
    portal.approve("auditor", change)
    assert portal.actor("stranger").installation_roles == {"auditor"}
