from base64 import b64encode

import pytest

from portal.changes.models import Change
from syncapp.sandbox.certificates import new_serving_certificate
from tests.api.client import Caller, problem
from tests.support import documents
from tests.support.documents import mapping

DB = "tenants/payments/mappings/db/"


def test_a_mapping_is_proposed_approved_read_and_removed(editor, approver):
    change = editor.apply(mapping(to=["prod"]), reason="New database")
    assert change["state"] == "pending"
    assert (change["author"], change["tenant"]) == ("payments-editor", "payments")
    assert change["reason"] == "New database"
    assert change["rule"] == {"approvals": 1, "environments": {"prod": 1}}
    assert change["remainingApprovers"] == ["payments-approver", "payments-owner"]
    assert change["plan"]["deliveries"][0]["addedKeys"] == ["payments/prod/db"]
    problem(editor.request("GET", DB), 404)

    approved = approver.approve(change)
    assert (approved["state"], approved["decidedBy"]) == ("committed", "payments-approver")
    assert [approval["approver"] for approval in approved["approvals"]] == ["payments-approver"]
    assert approved["remainingApprovers"] == []
    assert [
        (d["cluster"], d["namespace"], d["state"], d["cause"], d["observedAt"])
        for d in editor.get(DB)["status"]["deliveries"]
    ] == [(cluster, "payments", "pending", None, None) for cluster in ("prod-eu-1", "prod-us-1")]

    approver.approve(editor.call("DELETE", DB, secret="remove"))
    status = editor.get(DB)["status"]
    assert status["removedAt"]
    assert {(d["state"], d["removal"]["secret"]) for d in status["deliveries"]} == {
        ("removing", "remove")
    }


def test_a_dry_run_and_an_unchanged_document_store_no_change(editor):
    stored = Change.objects.count()
    planned = editor.apply(mapping(), dry_run="true")
    assert (planned["id"], planned["state"]) == (None, "planned")
    assert "+kind: Mapping" in planned["plan"]["documents"][0]["diff"]
    assert Change.objects.count() == stored

    assert editor.apply(mapping())["digest"] == planned["digest"]
    again = editor.apply(mapping())
    assert (again["id"], again["state"], again["plan"]["unchanged"]) == (None, "unchanged", 1)
    assert Change.objects.count() == stored + 1


def test_the_examples_apply_as_they_are(empty_portal):
    platform = documents.shared_file("example/platform.yaml").read_text()
    placeholders = {
        "CLUSTER_URL": "https://127.0.0.1:1",
        "CLUSTER_CA_BASE64": b64encode(new_serving_certificate("example").ca_pem.encode()).decode(),
        "CLUSTER_TOKEN": "a-cluster-token",
        "VAULT_URL": "https://vault.example",
    }
    for name, value in placeholders.items():
        platform = platform.replace(name, value)
    admin, editor = Caller("admin"), Caller("payments-editor")
    assert admin.post("apply/", platform, content_type="application/yaml")["state"] == "committed"
    assert admin.post("apply/", platform, content_type="application/yaml")["state"] == "unchanged"

    source = documents.shared_file("example/mapping.yaml").read_bytes()
    change = editor.post("apply/", source, content_type="application/yaml")
    assert Caller("payments-approver").approve(change)["state"] == "committed"
    [delivery] = editor.get(DB)["status"]["deliveries"]
    [data] = editor.get(f"deliveries/{delivery['id']}/")["manifest"]["spec"]["data"]
    assert data["remoteRef"]["key"] == "secret/data/payments/prod/db"


@pytest.mark.parametrize(
    "key",
    [
        "team-b/db",
        "team-ab/db",
        "team-a/../team-b/db",
        "arn:aws:secretsmanager:eu-west-1:123456789012:secret:team-b/db",
    ],
)
@pytest.mark.parametrize(("method", "path"), [("POST", "apply/"), ("PUT", DB)])
def test_a_key_outside_the_grant_is_refused_and_audited(portal, editor, method, path, key):
    portal.apply("admin", documents.tenant(backends=[{"name": "vault", "prefixes": ["team-a/"]}]))
    error = problem(editor.request(method, path, mapping(key=key)), 422)
    assert (error["document"], error["field"]) == (
        "Mapping payments/db",
        "spec.data[0].remoteRef.key",
    )
    [event] = portal.events(outcome="refused")
    assert (event["tenant"], event["token_id"]) == ("payments", str(editor.token.id))
    assert editor.list("mappings/") == []
    assert editor.call(method, path, mapping(key="team-a/db"))["state"] == "committed"


def test_one_bad_document_stops_all(editor):
    response = editor.request(
        "POST", "apply/", [mapping("good"), mapping("bad", refreshInterva="1h")]
    )
    error = problem(response, 400)
    assert error["document"] == "Mapping payments/bad"
    assert "Did you mean 'refreshInterval'?" in error["message"]
    assert editor.list("mappings/") == []


def test_an_approval_needs_the_digest_and_another_person(approver):
    change = approver.apply(mapping(to=["prod"]))
    path, owner = f"changes/{change['id']}/approve/", Caller("payments-owner")
    other_token = Caller("payments-approver")
    body = {"digest": change["digest"]}
    assert problem(other_token.request("POST", path, body), 403)["code"] == "own-change"
    assert problem(owner.request("POST", path), 400)["field"] == "digest"
    assert problem(owner.request("POST", path, {"digest": "0"}), 409)["code"] == "digest-mismatch"
    assert owner.approve(change)["state"] == "committed"
    assert problem(owner.request("POST", path, body), 409)["code"] == "not-pending"


def test_remaining_approvers_leave_out_who_has_approved(portal, editor, approver):
    portal.apply("admin", documents.environment("prod", approvals=2))
    change = approver.approve(editor.apply(mapping(to=["prod"])))
    assert (change["state"], change["remainingApprovers"]) == ("pending", ["payments-owner"])


def test_rejecting_and_withdrawing(editor, approver):
    first, second = (editor.apply(mapping(name, to=["prod"])) for name in ("one", "two"))
    rejected = approver.post(f"changes/{first['id']}/reject/", {"reason": "Wrong key"})
    assert (rejected["state"], rejected["outcome"]) == ("rejected", "Wrong key")
    withdrawn = editor.post(f"changes/{second['id']}/withdraw/")
    assert (withdrawn["state"], withdrawn["outcome"]) == ("withdrawn", None)


def test_a_change_is_read_with_its_documents_and_comments(editor, approver):
    document = mapping(to=["prod"])
    path = f"changes/{editor.apply(document)['id']}/"
    assert approver.get(path)["documents"] == [document]
    response = approver.request("POST", f"{path}comments/", {"text": "Which team reads it?"})
    assert response.status_code == 201
    assert editor.list(f"{path}comments/") == [response.json()]
    assert response.json()["author"] == "payments-approver"


def test_changes_are_filtered(admin, editor, approver):
    pending, committed = editor.apply(mapping("one", to=["prod"])), approver.apply(mapping("two"))

    def found(caller, **query):
        return [change["id"] for change in caller.list("changes/", **query)]

    assert found(admin, tenant="payments") == [committed["id"], pending["id"]]
    assert found(admin, state="pending") == [pending["id"]]
    assert found(admin, author="payments-approver") == [committed["id"]]
    assert found(approver, awaiting_me="true") == [pending["id"]]
    assert found(editor, awaiting_me="true") == []
