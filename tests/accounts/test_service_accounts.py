import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from portal.accounts import tokens
from portal.accounts.models import Token
from portal.documents.fields import Ref
from portal.refusals import Malformed
from portal.tenants import service_accounts
from portal.tenants.models import Membership
from tests.api.client import Caller, problem
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import add_members
from tests.web.pages import visit

ACCOUNTS = "tenants/payments/service-accounts/"


def caller_with(secret):
    caller = Caller()
    caller.client = Client(headers={"Authorization": f"Bearer {secret}"})
    return caller


@pytest.fixture
def owner(portal):
    owner = Caller("payments-owner")
    owner.post(ACCOUNTS, {"name": "ci"})
    return owner


def machine(owner, **options):
    return caller_with(owner.post(f"{ACCOUNTS}ci/tokens/", options)["secret"])


def test_it_proposes_in_its_tenant_and_neither_it_nor_its_issuer_approves(portal, owner):
    ci = machine(owner)
    me = ci.get("me/")
    assert (me["username"], me["type"]) == ("payments/ci", "service-account")
    assert me["tenantRoles"] == {"payments": "editor"}
    problem(ci.request("POST", "apply/", [documents.mapping("index", "search")]), 404)

    others = Caller("payments-editor").apply(documents.mapping("other", to=["prod"]))
    own = ci.apply(documents.mapping(to=["prod"]))
    for caller, change in ((ci, others), (ci, own), (owner, own)):
        path, body = f"changes/{change['id']}/approve/", {"digest": change["digest"]}
        problem(caller.request("POST", path, body), 403)
    assert Caller("payments-approver").approve(own)["state"] == "committed"


def test_nothing_makes_it_more_than_an_editor(portal, owner):
    problem(owner.request("PUT", f"{ACCOUNTS}ci/", {"role": "approver"}), 400)
    with pytest.raises(Malformed):
        service_accounts.update(SYSTEM, "payments", "ci", role="owner")
    with pytest.raises(Malformed):
        add_members(portal, {"user": "payments/ci", "role": "approver"})
    problem(machine(owner).request("POST", f"{ACCOUNTS}ci/tokens/"), 403)
    assert "payments/ci" not in str(Caller("admin").list("users/"))


def test_a_token_expires_and_its_later_use_is_in_the_tenants_log(portal, owner, clock):
    ci = machine(owner, label="Deploy")
    clock.advance(days=89)
    ci.get("me/")
    [token] = owner.get(f"{ACCOUNTS}ci/")["tokens"]
    assert (token["issuedBy"], bool(token["lastUsedAt"])) == ("payments-owner", True)
    clock.advance(days=1)
    problem(ci.request("GET", "me/"), 401)
    [event] = portal.events(action="token.use", tenant="payments")
    assert event["detail"] == {"user": "payments/ci", "label": "Deploy", "cause": "expired"}


def test_a_token_makes_none_that_outlasts_it(owner):
    short, secret = tokens.create_token(SYSTEM, "payments-owner", days=1)
    machine(caller_with(secret), days=300)
    assert Token.objects.get(user__is_service_account=True).expires_at == short.expires_at


def test_a_limit_on_lifetimes_is_also_the_default(portal, settings):
    settings.TOKEN_MAX_DAYS = 7
    assert Caller("admin").token.expires_at < timezone.now() + timedelta(days=7)
    with pytest.raises(Malformed, match="1 to 7 days"):
        tokens.create_token(SYSTEM, "admin", days=8)


def test_a_read_only_token_reads_and_plans(portal, owner):
    ci, mapping = machine(owner, readOnly=True), documents.mapping()
    assert ci.get("me/")["readOnly"]
    assert ci.apply(mapping, dry_run="true")["state"] == "planned"
    for query in ({}, {"dry_run": "false"}):
        assert problem(ci.request("POST", "apply/", [mapping], **query), 403)["code"] == "read-only"
    assert portal.events()[-1]["reason"] == "read-only"
    problem(ci.request("PATCH", "apply/"), 405)
    admin = caller_with(tokens.create_token(SYSTEM, "admin", read_only=True)[1])
    problem(admin.request("POST", "users/", {"username": "new"}), 403)
    problem(admin.request("POST", "users/", {"username": "new"}, dry_run="true"), 400)


def test_a_removed_accounts_tokens_stay_dead_when_its_name_is_used_again(owner):
    ci = machine(owner)
    problem(owner.request("POST", ACCOUNTS, {"name": "ci"}), 409)
    owner.call("DELETE", f"{ACCOUNTS}ci/")
    assert owner.list(ACCOUNTS) == []
    assert owner.post(ACCOUNTS, {"name": "ci", "role": "viewer"})["tokens"] == []
    problem(ci.request("GET", "me/"), 401)
    rows = Membership.objects.filter(origin="service-account").order_by("id")
    assert [(row.role, row.valid_to is None) for row in rows] == [
        ("editor", False),
        ("viewer", True),
    ]


def test_it_outlasts_a_change_of_members_and_goes_with_its_tenant(portal, owner):
    ci = machine(owner)
    add_members(portal, {"user": "stranger", "role": "viewer"})
    assert ci.get("me/")["tenantRoles"] == {"payments": "editor"}
    portal.remove("admin", Ref("Tenant", "payments"))
    portal.apply("admin", documents.tenant("payments"))
    problem(ci.request("GET", "me/"), 401)
    assert owner.list(ACCOUNTS) == []


def test_an_owner_manages_one_through_the_pages(portal):
    page = visit(portal, "payments-owner", f"/{ACCOUNTS}")
    page = page.press("Add service account", {"name": "C I", "description": "Deploys"})
    assert (page.status, page.values["description"]) == (400, "Deploys")
    page = page.press("Add service account", {"name": "ci"})
    page = page.press("Create token", {"label": "Plans", "days": "", "access": "read"})
    token = tokens.authenticate_token(SYSTEM, re.search(r"spt_[\w-]{43}", page.html)[0])
    assert (token.read_only, bool(token.expires_at)) == (True, True)
    page = page.press("Save", {"role": "viewer"})
    assert ("Viewer in payments" in page.text, "spt_" in page.html) == (True, False)
    page = page.press("Revoke it")
    assert (page.path, "No tokens" in page.text) == (f"/{ACCOUNTS}ci/", True)
    assert "None yet" in page.press("Remove it").text
