import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from portal.accounts import users
from portal.accounts.models import InstallationRole, User
from portal.accounts.tokens import create_token
from portal.actors import Actor
from portal.keyfiles import read_or_generate
from portal.refusals import Conflict, Forbidden, Malformed

SYSTEM = Actor.system("tests")


def test_a_name_is_taken_whatever_its_case(db):
    user = users.add_user(SYSTEM, " Ops@Example.com ")
    assert (user.username, user.has_usable_password()) == ("ops@example.com", False)
    with pytest.raises(Conflict):
        users.add_user(SYSTEM, "OPS@example.com")


@pytest.mark.parametrize(("name", "roles"), [("a b", []), ("a\x00", []), ("", []), ("a", ["root"])])
def test_bad_names_and_roles(db, name, roles):
    with pytest.raises(Malformed):
        users.add_user(SYSTEM, name, roles)
    assert not User.objects.exists()


def test_an_auditor_lists_users_and_changes_none(empty_portal):
    auditor = empty_portal.actor("auditor")
    assert users.users_for(auditor)
    for action, arguments in (
        (users.add_user, ["new"]),
        (users.set_roles, ["auditor", ["platform-admin"]]),
        (users.issue_password_link, ["admin"]),
    ):
        with pytest.raises(Forbidden):
            action(auditor, *arguments)
    assert len(empty_portal.events(outcome="refused")) == 3


def test_roles_are_dated_and_name_the_event_that_gave_them(empty_portal):
    earlier = timezone.now()
    users.set_roles(empty_portal.actor("admin"), "auditor", ["platform-admin"])
    event = empty_portal.events()[-1]
    rows = InstallationRole.objects.filter(user__username="auditor")
    assert rows.as_of(earlier).get().role == "auditor"
    assert str(rows.current().get().authorised_by) == event["id"]
    assert (event["before"], event["after"]) == (
        {"roles": ["auditor"]},
        {"roles": ["platform-admin"]},
    )


def test_the_last_platform_admin_stays(empty_portal):
    with pytest.raises(Conflict):
        users.set_roles(empty_portal.actor("admin"), "admin", [])
    assert empty_portal.actor("admin").is_platform_admin


def test_an_inactive_user_holds_no_role(portal):
    User.objects.update(is_active=False)
    assert not portal.actor("admin").installation_roles
    assert not portal.actor("payments-owner").tenant_roles


def test_an_admin_cannot_take_over_an_account_that_is_in_use(empty_portal):
    admin = empty_portal.actor("admin")
    users.set_password(SYSTEM, empty_portal.user("payments-owner"), "long enough to pass")
    create_token(SYSTEM, "payments-approver")
    for name in ("payments-owner", "payments-approver"):
        with pytest.raises(Forbidden):
            users.issue_password_link(admin, name)
        assert users.issue_password_link(SYSTEM, name).startswith("/set-password/")
    link = users.issue_password_link(admin, "stranger")
    assert link.split("/")[-2] not in str(empty_portal.events())


def test_a_failed_sign_in_keeps_only_a_real_users_name(empty_portal):
    for typed in (" Admin", "hunter2", "a\x00"):
        users.record_failed_sign_in(Actor("anonymous"), typed)
    events = empty_portal.events(action="session.sign-in")
    assert [event["object_name"] for event in events] == ["admin", ""]


def test_a_key_is_generated_once_and_never_in_place_of_a_lost_one(tmp_path):
    key, data = tmp_path / "key", tmp_path / "data"
    first = read_or_generate(key, unless_exists=data)
    data.touch()
    assert read_or_generate(key, unless_exists=data) == first
    assert key.stat().st_mode & 0o777 == 0o600
    key.unlink()
    with pytest.raises(ImproperlyConfigured, match="Restore the key"):
        read_or_generate(key, unless_exists=data)
