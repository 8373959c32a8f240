import pytest

from portal.accounts import users
from portal.changes import reviewing
from portal.changes.queries import changes_awaiting
from portal.documents.fields import Ref
from portal.documents.parsing import parse_document
from portal.fleet import credentials
from portal.fleet.models import Cluster, Credential
from portal.policy.widening import widenings
from tests.changes.support import deliveries, in_region, members, refusal_of, warnings
from tests.support.documents import (
    administration,
    backend,
    cluster,
    document,
    environment,
    mapping,
    tenant,
)
from tests.support.fixtures_portal import SYSTEM


@pytest.fixture
def guarded(portal):
    users.add_user(SYSTEM, "second", ["platform-admin"])
    assert portal.apply("admin", administration(twoPerson=True)).state == "committed"
    return portal


def test_without_it_a_weakening_commits_and_is_flagged(portal):
    change = portal.apply("admin", environment("prod", 0))
    (event,) = portal.events(action="change.weaken", change_id=change.id)
    assert event["detail"]["flags"] == ["Environment prod lowers the approvals from 1 to 0."]
    assert not portal.apply("admin", environment("prod", 2)).flags


def test_a_weakening_waits_for_another_admin(guarded):
    change = guarded.apply("admin", environment("prod", 0))
    assert change.state == "pending"
    assert list(changes_awaiting(guarded.actor("second"))) == [change]
    assert refusal_of(guarded.approve, "admin", change).code == "own-change"
    assert refusal_of(guarded.approve, "auditor", change).status == 403
    users.add_user(SYSTEM, "late", ["platform-admin"])
    assert refusal_of(guarded.approve, "late", change).status == 403

    assert guarded.approve("second", change).state == "committed"
    assert not guarded.events(action="change.weaken", change_id=change.id)


def test_a_tightening_commits_at_once(guarded):
    narrower = tenant(members=members(owner="owner"), backends=[])
    assert guarded.apply("admin", environment("prod", 2), narrower).state == "committed"


def test_turning_it_off_needs_two_as_well(guarded):
    assert guarded.apply("admin", administration()).state == "pending"
    removal = guarded.remove("admin", Ref("Administration", "portal"))
    assert guarded.approve("second", removal).state == "committed"
    assert guarded.apply("admin", environment("prod", 0)).state == "committed"


def test_an_owners_new_approver_needs_an_admin_and_not_the_tenants_approvers(guarded):
    promoted = members(owner="owner", approver="approver", editor="approver")
    change = guarded.apply("payments-owner", tenant(members=promoted))

    assert not changes_awaiting(guarded.actor("payments-approver"))
    assert refusal_of(guarded.approve, "payments-approver", change).status == 403
    assert not guarded.actor("payments-editor").holds("approver", "payments")
    guarded.approve("admin", change)
    assert guarded.actor("payments-editor").holds("approver", "payments")


def test_a_waiting_credential_is_kept_for_the_commit_or_else_erased(guarded):
    stored = Credential.objects.count()
    kept, dropped = (guarded.apply("admin", cluster(name)) for name in ("kept", "dropped"))
    assert Credential.objects.count() == stored + 2

    reviewing.reject(guarded.actor("second"), dropped.id)
    guarded.approve("second", kept)
    assert Credential.objects.count() == stored + 1
    assert credentials.reveal(Cluster.objects.get(name="kept").credential) == "token-of-kept"


def test_a_waiting_change_is_a_conflict_once_its_base_moves(guarded):
    change = guarded.apply("admin", environment("prod", 0))
    guarded.apply("admin", environment("prod", 2))
    assert refusal_of(guarded.approve, "second", change).code == "not-pending"


def keys(*prefixes, **terms):
    return tenant(backends=[{"name": "vault", "prefixes": prefixes, **terms}])


def places(*names):
    return tenant(namespaces=[{"environment": "dev", "names": names}])


def member(role="editor", **more):
    return tenant(members=[{"group": "team", "role": role, **more}])


def stricter(**rule):
    return tenant(approvalRules=[{"environment": "dev", **rule}])


def revoked(**entry):
    return backend(revokedKeys=[{"key": "a/b", **entry}])


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (environment("e", 1, requiredGroups=["a"]), environment("e", 1)),
        (environment("e", requireReason=True), environment("e")),
        (environment("e", requireTicket=True), environment("e")),
        (environment("e", requireEncryption=True), environment("e")),
        (environment("e", expiresAfter="1h"), environment("e", expiresAfter="2h")),
        (environment("e"), environment("e", breakGlass=["admin"])),
        (keys("a/b/"), keys("a/")),
        (keys("a/"), keys("*")),
        (keys("a/", environments=["dev"]), keys("a/")),
        (keys("a/", environments=["dev"]), keys("a/", environments=["dev", "prod"])),
        (keys("a/"), keys("a/", shared=True)),
        (keys("*"), keys("*", allowFind=True)),
        (places("a-b", "a-c*"), places("a-*")),
        (member("editor"), member("approver")),
        (member(until="2030-01-01"), member(until="2030-01-02")),
        (member(until="2030-01-01"), member()),
        (stricter(approvals=2), stricter(approvals=1)),
        (stricter(requireTicket=True), tenant()),
        (backend(protectedSecrets=["key"]), backend()),
        (revoked(), revoked(restored=True)),
        (administration(), administration(members=[{"group": "a", "role": "auditor"}])),
        (administration(), administration(groups=[{"name": "a", "users": ["admin"]}])),
    ],
)
def test_what_widens_in_one_direction_only(narrow, wide):
    narrow, wide = parse_document(narrow), parse_document(wide)
    assert widenings(narrow, wide)
    assert widenings(wide, narrow) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (cluster("c"), cluster("c", "prod")),
        (cluster("c"), cluster("c", operatorProfiles=["standard"])),
        (cluster("c"), cluster("c", labels={"region": "eu"})),
        (cluster("c"), cluster("c", connection={"server": "https://other.example"})),
        (backend(), backend(store={"managed": {}})),
        (keys("*"), keys("*", controllerClass="other")),
        (places("kube-system"), places("k*")),
    ],
)
def test_what_widens_either_way(one, other):
    one, other = parse_document(one), parse_document(other)
    assert widenings(one, other)
    assert widenings(other, one)


PLAIN = {"name": "vault", "prefixes": ["a/"]}
CLASSED = {"name": "vault", "prefixes": ["b/"], "controllerClass": "team"}
IN_DEV, IN_PROD = {"environments": ["dev"]}, {"environments": ["prod"]}


@pytest.mark.parametrize(
    ("before", "after", "loses_class"),
    [
        ([PLAIN, CLASSED], [PLAIN], True),
        ([PLAIN, CLASSED], [PLAIN, CLASSED | IN_DEV], True),
        ([PLAIN | IN_PROD, CLASSED], [PLAIN | IN_PROD], True),
        ([PLAIN, CLASSED], [CLASSED], False),
        ([PLAIN, CLASSED], [], False),
        ([PLAIN | IN_DEV, CLASSED | IN_PROD], [PLAIN | IN_DEV], False),
        ([PLAIN | IN_DEV, CLASSED], [PLAIN | IN_DEV, CLASSED | IN_DEV], False),
    ],
)
def test_withdrawing_a_grant_widens_if_the_others_lose_its_class(before, after, loses_class):
    found = widenings(*(parse_document(tenant(backends=grants)) for grants in (before, after)))
    assert found == (["takes the class team off its stores for vault"] if loses_class else [])


@pytest.mark.parametrize(
    ("strict", "lax", "flag"),
    [
        (environment("qa", 2), environment("qa", 0), "lowers the approvals from 2 to 0"),
        (backend("own"), backend("own", store={"managed": {}}), "changes spec.store"),
        (
            document("Tenant", "new", {"approvalRules": [{"environment": "dev", "approvals": 2}]}),
            document("Tenant", "new", {}),
            "lowers the approvals from 2 to 0 in dev",
        ),
    ],
    ids=["environment", "backend", "tenant"],
)
def test_removing_a_thing_and_making_it_anew_is_judged_like_an_edit(guarded, strict, lax, flag):
    guarded.apply("admin", strict)
    assert guarded.remove("admin", parse_document(strict).ref).state == "committed"

    change = guarded.apply("admin", lax)
    assert (change.state, flag in change.flags[0]) == ("pending", True)
    assert guarded.apply("admin", strict).state == "committed"


def test_removing_a_backend_does_not_unprotect_a_secret_unseen(guarded):
    guarded.apply("admin", backend("unused", protectedSecrets=["store-key"]))
    assert guarded.remove("admin", Ref("Backend", "unused")).state == "pending"


def test_a_new_backend_waits_if_the_workers_would_log_in_to_it(guarded):
    login = {"method": "kubernetes", "role": "portal"}
    assert guarded.apply("admin", backend("own", catalogue={"login": login})).state == "pending"
    assert guarded.apply("admin", backend("own")).state == "committed"


def test_the_same_credential_again_is_the_same_waiting_change(guarded):
    first, stored = guarded.apply("admin", cluster("new")), Credential.objects.count()
    assert guarded.apply("admin", cluster("new")) == first
    assert Credential.objects.count() == stored
    assert guarded.apply("admin", cluster("new", connection={"token": "another"})) != first
    assert guarded.apply("admin", cluster("new", "prod")) != first


def test_a_waiting_credential_is_erased_when_its_change_is_overtaken(guarded):
    stored = Credential.objects.count()
    guarded.apply("admin", cluster("new", connection={"token": "overtaken"}))
    guarded.approve("second", guarded.apply("admin", cluster("new")))
    assert Credential.objects.count() == stored + 1


def test_an_owner_is_not_handed_an_admins_waiting_change(guarded):
    promoted = tenant(members=members(owner="owner", editor="approver"))
    guarded.apply("admin", promoted, reason="As agreed for search")
    change = guarded.apply("payments-owner", promoted)
    assert (change.author_name, change.reason) == ("payments-owner", "")


def test_no_secret_is_removed_that_the_second_admin_was_not_shown(guarded):
    relabelled = cluster("prod-eu-1", "prod", {"region": "uk"})
    change = guarded.apply("admin", relabelled, secret="remove")
    guarded.commit(mapping(destinations=in_region("eu")))

    assert refusal_of(guarded.approve, "second", change).code == "plan-changed"
    change.refresh_from_db()
    assert (change.state, deliveries()) == ("pending", {"prod-eu-1": "pending"})
    assert "removes-secret" in warnings(change)
    assert guarded.approve("second", change).state == "committed"
