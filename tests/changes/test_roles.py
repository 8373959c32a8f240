"""Who may propose what, and what they learn from a refusal."""

import json

import pytest

from portal.audit.queries import read_events
from portal.changes import proposing, queries
from portal.changes.edits import Proposal
from portal.changes.models import Change, Revision
from portal.documents.fields import Ref
from portal.mappings.models import Delivery, Mapping
from tests.changes.support import deliveries, members, refusal_of
from tests.support.documents import environment, mapping, tenant

DB = Ref("Mapping", "db", "payments")


def test_mappings_are_proposed_only_through_a_tenant_role(portal):
    for role in ("editor", "approver", "owner"):
        assert portal.apply(f"payments-{role}", mapping(role)).state == "committed"
    refused = {"payments-viewer": 403, "admin": 403, "auditor": 403, "search-owner": 404}
    assert {name: refusal_of(portal.apply, name, mapping()).status for name in refused} == refused


def test_only_a_platform_admin_changes_the_platform(portal):
    for name in ("auditor", "payments-owner", "stranger"):
        assert refusal_of(portal.apply, name, environment("prod", 0)).status == 403
        assert refusal_of(portal.remove, name, Ref("Tenant", "payments"), "keep").status == 403


def test_an_owner_changes_members_and_nothing_else(portal):
    smaller = tenant(members=members(owner="owner", approver="approver"))
    greedy = tenant(backends=[{"name": "vault", "prefixes": ["*"], "shared": True}])
    assert refusal_of(portal.apply, "payments-approver", smaller).status == 403
    assert refusal_of(portal.apply, "payments-owner", greedy).status == 403
    assert refusal_of(portal.apply, "payments-owner", smaller, environment("x")).status == 403
    assert refusal_of(portal.apply, "search-owner", smaller).status == 403
    assert portal.apply("payments-owner", smaller).state == "committed"
    assert portal.actor("payments-editor").tenant_roles == {}


def test_roles_are_read_again_when_the_change_is_made(portal):
    earlier = portal.actor("payments-editor")
    portal.apply("admin", tenant(members=members(editor="viewer")))
    assert refusal_of(proposing.apply, earlier, json.dumps(mapping())).status == 403


def test_a_request_holds_one_tenants_mappings_or_platform_documents(portal):
    for other in (mapping(tenant="search"), environment("prod", 0)):
        refusal = refusal_of(portal.apply, "payments-editor", mapping(), other)
        assert refusal.problems[0].code == "mixed-request"


def test_naming_a_tenant_lends_its_editors_no_other_kind_of_object(portal):
    portal.commit(mapping(to=["prod"]))
    delivery = str(Delivery.objects.first().id)
    for kind, name in (("Cluster", "prod-eu-1"), ("Tenant", "search"), ("Delivery", delivery)):
        ref = Ref(kind, name, "payments")
        assert refusal_of(portal.remove, "payments-editor", ref, "remove").status == 404
    assert deliveries() == {"prod-eu-1": "pending", "prod-us-1": "pending"}


def test_a_removal_that_names_nothing_real_is_not_found(portal):
    for kind, name in (("Delivery", "x"), ("HeldObject", "x"), ("Cluster", "\x00"), ("User", "a")):
        assert refusal_of(portal.remove, "admin", Ref(kind, name)).status == 404
    assert refusal_of(Proposal).status == refusal_of(Proposal, [], [DB, DB]).status == 400


@pytest.mark.parametrize("fetch", [queries.record_for, queries.revisions_for])
def test_another_tenants_object_answers_like_a_missing_one(portal, fetch):
    portal.commit(mapping())
    outsider = portal.actor("search-owner")
    refs = DB, Ref("Mapping", "none", "search"), Ref("Mapping", "\x00", "nobody")
    assert len({refusal_of(fetch, outsider, ref).message for ref in refs}) == 1
    assert fetch(portal.actor("auditor"), DB)


def test_another_tenants_change_is_invisible(portal):
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    assert list(queries.changes_for(portal.actor("payments-viewer"))) == [change]
    assert list(queries.changes_for(portal.actor("search-owner"))) == []
    assert refusal_of(portal.approve, "search-approver", change).status == 404


@pytest.mark.parametrize(
    "key", ["search/dev/db", "payments/devx/db", "payments/dev/../../search/db", "arn:aws:a:b"]
)
def test_a_key_outside_the_grant_is_refused_and_only_the_refusal_is_stored(portal, key):
    before = len(portal.events()), Change.objects.count(), Revision.objects.count()
    refusal = refusal_of(portal.apply, "payments-editor", mapping("fine"), mapping(key=key))
    assert refusal.problems[0].field == "spec.data[0].remoteRef.key"
    (event,) = portal.events()[before[0] :]
    assert (event["outcome"], event["tenant"]) == ("refused", "payments")
    assert event["detail"]["errors"] == [problem.as_dict() for problem in refusal.problems]
    assert (Change.objects.count(), Revision.objects.count()) == before[1:]
    assert not Mapping.objects.exists()


def test_rejected_template_text_is_not_recorded(portal):
    for text, code in (
        ("{{ hunter2 }}", "function-not-allowed"),
        ("{{ .hunter2 }}", "undeclared-key"),
    ):
        document = mapping(target={"template": {"data": {"a": text}}})
        refusal_of(portal.apply, "payments-editor", document)
        assert portal.events()[-1]["detail"] == {"errors": [{"code": code}]}


def test_a_refusal_does_not_say_whether_another_tenant_has_the_name(portal):
    def message(name):
        document = mapping(namespace=name, key=f"{name}/dev/db")
        problems = refusal_of(portal.apply, "payments-editor", document).problems
        return str(problems).replace(name, "NAME")

    assert message("search") == message("nobody")


def test_an_owners_log_names_no_other_tenant(portal):
    clash = tenant(namespaces=[{"environment": "dev", "names": ["s*"]}])
    assert "search" in refusal_of(portal.apply, "admin", clash).message
    refusal_of(portal.apply, "search-editor", mapping())
    events = read_events(portal.actor("payments-owner"), {})
    assert events
    assert not any("search" in event.body for event in events)
