import json

import pytest

from portal.changes.models import Change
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
