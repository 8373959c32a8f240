import random
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from portal.accounts import users
from portal.accounts.models import InstallationRole
from portal.actors import TENANT_ROLES
from portal.refusals import Conflict, Invalid, Malformed
from portal.tenants import people
from portal.tenants.access import admins_since, approvers_since, groups_since
from portal.tenants.models import Membership, Tenant
from tests.api.client import Caller
from tests.support.fixtures_portal import SYSTEM
from tests.support.jobs import run_due_jobs
from tests.support.people import add_members, administer, sign_on

TEAM = {"group": "Payments team", "role": "approver"}


def role_of(portal, name):
    return portal.actor(name).tenant_roles.get("payments")


def test_a_groups_role_follows_each_sign_in_and_each_change(portal):
    sign_on("maya", "Payments team")
    change = add_members(portal, TEAM)
    held = Membership.objects.current().get(user__username="maya")
    assert (held.source, held.authorised_by) == ("group Payments team", change.id)
    sign_on("maya", "payments team")
    assert role_of(portal, "maya") is None
    sign_on("maya", "Payments team")
    assert role_of(portal, "maya") == "approver"
    add_members(portal)
    assert role_of(portal, "maya") is None


def test_the_highest_of_several_roles_counts(portal):
    sign_on("maya", "Payments team", "all")
    add_members(
        portal, TEAM, {"user": "maya", "role": "editor"}, {"group": "all", "role": "viewer"}
    )
    assert role_of(portal, "maya") == "approver"
    sign_on("maya", "all")
    assert role_of(portal, "maya") == "editor"


def test_roles_from_a_provider_lapse_for_tokens_too_and_without_a_worker(portal, clock):
    add_members(portal, TEAM)
    administer([{"group": "Payments team", "role": "auditor"}])
    sign_on("maya", "Payments team")
    clock.advance(days=20)
    sign_on("maya", "Payments team")
    maya = Caller("maya")
    clock.advance(days=29)
    me = maya.get("me/")
    assert (me["roles"], me["tenantRoles"]) == (["auditor"], {"payments": "approver"})
    clock.advance(days=1)
    me = maya.get("me/")
    assert (me["roles"], me["tenantRoles"]) == ([], {})

    gap = timezone.now()
    clock.advance(days=1)
    sign_on("maya", "Payments team")
    rows = Membership.objects.filter(user__username="maya")
    assert (rows.count(), rows.current().count(), rows.as_of(gap).count()) == (2, 1, 0)


def test_a_membership_lasts_through_its_last_day(portal, monkeypatch):
    add_members(portal, {"user": "stranger", "role": "editor", "until": "2099-06-30"})
    midnight = datetime(2099, 7, 1, tzinfo=UTC)
    monkeypatch.setattr(timezone, "now", lambda: midnight - timedelta(microseconds=1))
    assert role_of(portal, "stranger") == "editor"
    monkeypatch.setattr(timezone, "now", lambda: midnight)
    assert role_of(portal, "stranger") is None

    run_due_jobs("expire-access")
    assert Membership.objects.get(user__username="stranger").valid_to == midnight
    [event] = portal.events(action="role.expire", tenant="payments")
    assert (event["reason"], event["before"]["user"]) == ("ended", "stranger")


@pytest.mark.parametrize(
    ("members", "field"),
    [
        ([{"role": "viewer"}], "user"),
        ([{"user": "stranger", "group": "a", "role": "viewer"}], "group"),
        ([TEAM, TEAM | {"role": "viewer"}], "group"),
        ([TEAM | {"group": "a\nb"}], "group"),
        *(([TEAM | {"until": day}], "until") for day in ("2030-02-30", "9999-12-31", 0, "1.6.30")),
    ],
)
def test_bad_members(portal, members, field):
    with pytest.raises((Malformed, Invalid)) as refusal:
        add_members(portal, *members)
    assert [problem.field.rpartition(".")[2] for problem in refusal.value.problems] == [field]


def test_only_those_count_who_held_the_role_then_and_hold_it_now(portal):
    add_members(portal, TEAM)
    administer([{"group": "ops", "role": "platform-admin"}], {"security": ["auditor"]})
    early, leaver, late = (sign_on(n, "Payments team", "ops") for n in ("early", "leaver", "late"))
    sign_on("late")
    then = timezone.now()
    sign_on("leaver")
    sign_on("late", "Payments team", "ops")
    approvers = approvers_since(Tenant.objects.get(name="payments"), then)
    assert list(map(str, approvers)) == ["early", "payments-approver", "payments-owner"]
    assert list(map(str, admins_since(then))) == ["admin", "early"]
    auditor = portal.user("auditor")
    assert groups_since([early.id, leaver.id, late.id, auditor.id], then) == {
        early.id: {"Payments team", "ops"},
        leaver.id: set(),
        late.id: set(),
        auditor.id: {"security"},
    }


def test_direct_roles_and_the_documents_leave_each_other_alone(empty_portal):
    administer([{"user": "auditor", "role": "auditor"}])
    users.set_roles(SYSTEM, "auditor", [])
    assert empty_portal.actor("auditor").installation_roles == {"auditor"}
    users.set_roles(SYSTEM, "auditor", ["auditor"])
    administer()
    assert InstallationRole.objects.current().get(user__username="auditor").origin == "direct"


def test_the_last_admin_is_not_lost_to_a_document_or_an_end_date(empty_portal, clock):
    ops = {"group": "ops", "role": "platform-admin"}
    administer([ops], {"ops": ["stranger"]})
    users.set_roles(SYSTEM, "admin", [])
    for members, group in (
        ([], ["stranger"]),
        ([ops], []),
        ([ops | {"until": clock.day(9)}], ["admin"]),
    ):
        with pytest.raises(Conflict, match="last platform admin"):
            administer(members, {"ops": group})
    with pytest.raises(Conflict, match="last platform admin"):
        people.deactivate(SYSTEM, "stranger")
    assert empty_portal.actor("stranger").is_platform_admin


@pytest.mark.parametrize("seed", range(4))
def test_roles_now_and_as_of_any_date_agree_with_a_plain_model(portal, clock, seed):
    dice, names, groups = random.Random(seed), ["ana", "ben"], ["a", "b"]
    members, local, claimed, inactive, history = [], {}, {}, set(), []
    for name in names:
        sign_on(name)

    def expected(name):
        theirs, lapse = claimed.get(name, ((), timezone.now()))
        theirs = {
            *(theirs if lapse > timezone.now() else ()),
            *(g for g in local if name in local[g]),
        }
        return {
            member["role"]
            for member in members
            if (member.get("user") == name or member.get("group") in theirs)
            and member.get("until", "9") >= clock.day()
            and name not in inactive
        }

    for _ in range(50):
        name, step = dice.choice(names), dice.randrange(7)
        if step < 2 and name not in inactive:
            claimed[name] = (dice.sample(groups, dice.randrange(3)), timezone.now() + timedelta(30))
            sign_on(name, *claimed[name][0])
        elif step == 2:
            holders = [*({"user": n} for n in names), *({"group": g} for g in groups)]
            members = [
                holder
                | {"role": dice.choice(TENANT_ROLES)}
                | dice.choice([{}, {"until": clock.day(dice.randrange(-1, 40))}])
                for holder in dice.sample(holders, 3)
            ]
            add_members(portal, *members)
        elif step == 3:
            local = {"a": dice.sample(names, dice.randrange(3))}
            administer(groups=local)
        elif step == 4:
            (people.reactivate if name in inactive else people.deactivate)(SYSTEM, name)
            inactive ^= {name}
            claimed.pop(name, None)
        elif step == 5:
            run_due_jobs("expire-access")
        clock.advance(days=dice.choice([0, 0, 7, 19]))
        for name in names:
            history.append((timezone.now(), name, expected(name)))
            assert role_of(portal, name) == max(
                expected(name), key=TENANT_ROLES.index, default=None
            )

    assert any(roles for _, _, roles in history)
    for time, name, roles in history:
        assert {
            row.role for row in Membership.objects.as_of(time).filter(user__username=name)
        } == roles
