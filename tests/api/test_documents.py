import json

import pytest

from portal.audit.models import AuditEvent
from portal.changes.models import Change, Revision
from portal.mappings.models import Delivery
from tests.api.client import Caller, problem
from tests.api.observations import observe_cluster
from tests.support.documents import cluster, environment, mapping, tenant

DB = "tenants/payments/mappings/db/"


@pytest.mark.parametrize(
    "path",
    ["environments/prod/", "clusters/prod-eu-1/", "backends/vault/", "tenants/payments/", DB],
)
def test_an_answer_can_be_put_back(admin, editor, path):
    editor.apply(mapping())
    caller = editor if path == DB else admin
    document = caller.get(path)
    assert document["status"]["revision"] == 1
    assert document in caller.list(path.rsplit("/", 2)[0] + "/")
    assert caller.call("PUT", path, document, base_revision=1)["state"] == "unchanged"


@pytest.mark.parametrize(
    "body",
    [mapping("other"), mapping("db", "search"), environment("db"), [mapping(), mapping("other")]],
)
def test_a_put_takes_only_the_document_of_its_path(portal, editor, body):
    assert problem(editor.request("PUT", DB, body), 400)["code"] == "url-mismatch"
    assert [event["action"] for event in portal.events(outcome="refused")] == ["change.propose"]


def test_an_edit_from_an_old_revision_is_a_conflict(editor):
    editor.call("PUT", DB, mapping(), base_revision=0)
    editor.call("PUT", DB, mapping(description="Second"), base_revision=1)
    for method, body in (("PUT", mapping(description="Late")), ("DELETE", "")):
        response = editor.request(method, DB, body, base_revision=1)
        assert problem(response, 409)["code"] == "base-moved"


def test_revisions_are_listed_read_and_rolled_back_to(editor):
    editor.apply(mapping(), reason="First")
    editor.apply(mapping(description="Second"))
    assert editor.post(f"{DB}rollback/", {"revision": 1}, dry_run="true")["state"] == "planned"
    editor.post(f"{DB}rollback/", {"revision": 1})
    assert editor.get(DB)["spec"] == mapping()["spec"]
    removal = editor.call("DELETE", DB, reason="Unused")
    assert editor.get(f"changes/{removal['id']}/")["removals"] == [
        {"kind": "Mapping", "tenant": "payments", "name": "db"}
    ]

    assert [(r["number"], r["reason"], r["removed"]) for r in editor.list(f"{DB}revisions/")] == [
        (4, "Unused", True),
        (3, "Back to revision 1", False),
        (2, None, False),
        (1, "First", False),
    ]
    assert editor.get(f"{DB}revisions/2/")["document"] == mapping(description="Second")
    problem(editor.request("GET", f"{DB}revisions/5/"), 404)
    problem(editor.request("POST", f"{DB}rollback/", {"revision": 4}), 422)


def test_a_removed_mapping_answers_until_its_deliveries_have_ended(editor):
    editor.apply(mapping())
    assert editor.call("DELETE", DB)["plan"]["secret"] == "keep"
    removed_at = editor.get(DB)["status"]["removedAt"]
    assert editor.list("mappings/") == []
    Delivery.objects.update(state="removed", ended_at=removed_at)
    problem(editor.request("GET", DB), 404)


def test_removing_a_cluster_in_use_needs_a_choice_and_can_be_abandoned(admin, editor):
    editor.apply(mapping())
    assert problem(admin.request("DELETE", "clusters/dev-1/"), 409)["code"] == "choice-required"
    admin.call("DELETE", "clusters/dev-1/", secret="keep")
    assert admin.get("clusters/dev-1/")["status"]["draining"] is True
    assert admin.request("POST", "clusters/dev-1/abandon/", {"reason": "Gone"}).status_code == 204
    problem(admin.request("GET", "clusters/dev-1/"), 404)


def test_members_see_neither_addresses_nor_stores(admin, editor):
    store = {"kind": "ClusterSecretStore", "name": "vault", "health": "ready", "openToAll": True}
    observe_cluster(api_version="v1", stores=[store | {"namespace": ""}])
    status = Caller("auditor").get("clusters/dev-1/")["status"]
    assert (status["health"], status["apiVersion"], status["error"]) == ("reachable", "v1", None)
    assert status["stores"] == [store | {"namespace": None}]

    for shown in (editor.get("clusters/dev-1/"), editor.list("clusters/")[0]):
        assert shown["spec"] == {"environment": "dev"}
        assert "stores" not in shown["status"]
    assert editor.get("backends/vault/")["spec"] == {"provider": "vault"}


def test_a_failing_cluster_says_why(admin):
    observe_cluster(error="credential-refused")
    status = admin.get("clusters/dev-1/")["status"]
    assert (status["health"], status["error"]) == ("unreachable", "credential-refused")
    assert "refused the token" in status["errorExplanation"]


def test_a_cluster_token_is_never_shown_or_recorded(admin):
    token, path = "the-write-only-marker", "clusters/new/"
    document = cluster("new", connection={"token": token})
    responses = [
        admin.request("PUT", path, document, dry_run="true"),
        admin.request("POST", "apply/", document),
        admin.request("PUT", path, cluster("new", connection={"token": f"{token}-2"})),
        admin.request("PUT", "clusters/other/", document),
        admin.request("POST", "apply/", cluster("new", "nowhere", connection={"token": token})),
        admin.request("POST", "apply/", cluster("new", connection={"token": f"{token} x"})),
        admin.request("POST", "apply/", cluster("new", connection={"tokn": token})),
        admin.request("POST", "apply/", cluster("new", connection={"token": [token]})),
        admin.request("POST", "apply/", f"token: {token}: {token}"),
        Caller("payments-owner").request("POST", "apply/", document),
    ]
    assert [r.status_code for r in responses] == [200, 200, 200, 400, 422, 400, 400, 400, 400, 403]
    change = f"changes/{responses[1].json()['id']}/"
    readable = (path, "clusters/", f"{path}revisions/1/", change, "changes/", "audit/events/")
    texts = [
        *(response.content.decode() for response in responses),
        *(json.dumps(admin.get(path)) for path in readable),
        *(str(list(model.objects.values())) for model in (Change, Revision, AuditEvent)),
    ]
    assert [text for text in texts if token in text] == []


def test_an_admins_reason_is_not_for_a_tenants_members(portal, admin):
    portal.apply("admin", tenant(description="New"), reason="Moved away from search")
    owner = Caller("payments-owner")

    assert admin.list("tenants/payments/revisions/")[0]["reason"] == "Moved away from search"
    for path in ("tenants/payments/revisions/", "audit/events/"):
        assert "search" not in json.dumps(owner.list(path))
