import json
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from portal.accounts import tokens, users
from portal.actors import WORKER
from portal.audit import log
from portal.audit.chain import first_break
from portal.changes import break_glass, reviewing
from portal.cli.commands import audit as command
from portal.documents.canonical import canonical_json
from portal.evidence.exporting import export_report
from portal.evidence.reports import REPORTS
from portal.fleet.models import Cluster
from portal.inventory.models import UnmanagedSecret
from portal.mappings.models import Delivery
from portal.mappings.operations import where
from tests.api.client import Caller, problem
from tests.audit.support import export, rows, table, verify
from tests.support.documents import environment, mapping
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import client_of, visit
from tests.web.scene import observe


def worker_saw(action, cluster="dev-1", **detail):
    delivery = Delivery.objects.get(cluster__name=cluster, tenant__name="payments")
    entry = log.Entry(
        action, delivery.mapping.ref, detail=where(delivery, delivery.cluster) | detail
    )
    entry.change_id = delivery.change_id if action == "delivery.write" else None
    log.record(WORKER, entry)


def unmanaged(namespace):
    cluster = Cluster.objects.get(name="dev-1")
    UnmanagedSecret.objects.create(cluster=cluster, namespace=namespace, name="old", uid=namespace)


def test_the_whole_log_is_a_chain_that_ends_with_its_own_export(portal):
    file = export_report(portal.actor("auditor"), REPORTS["events"], "jsonl", {})
    portal.commit(mapping())
    *events, last = map(json.loads, b"".join(file).splitlines())
    assert (events[-1]["action"], events[-1]["actor_name"]) == ("audit.export", "auditor")
    hashed = [{n: v for n, v in e.items() if n not in ("hash", "proof")} for e in events]
    assert (
        first_break((canonical_json(c), e["hash"]) for c, e in zip(hashed, events, strict=True))
        is None
    )
    manifest = last["manifest"]
    assert manifest["sequences"] == {"first": 1, "last": len(events)}
    assert (manifest["rows"], manifest["requester"]["name"]) == (len(events), "auditor")


@pytest.mark.parametrize("name", REPORTS)
def test_every_report_comes_in_every_format_and_owners_get_their_own(portal, name):
    portal.commit(mapping(to=["prod"]), reason="Zürich")
    portal.commit(mapping("index", "search"))
    unmanaged("payments")
    unmanaged("search")
    tokens.create_token(SYSTEM, "search-owner", label="Also for payments")
    found = rows(portal, name, tenant="payments")
    assert {row["tenant"] for row in found} == {"payments"}
    assert set(found[0]) - {"proof", "format"} == set(REPORTS[name].columns)
    assert not rows(portal, name, "search-owner", tenant="payments")

    for form in REPORTS[name].formats:
        file_name = REPORTS[name].file_name(form)
        for response in (
            Caller("search-owner").request("GET", f"audit/{file_name}"),
            client_of(portal, "search-owner").get(f"/audit/{file_name}"),
        ):
            content = response.getvalue()
            assert file_name in response["Content-Disposition"]
            assert verify(content)["tenants"] == ["search"]
            assert verify(content)["rows"] > 0
            assert b"payments" not in content
    assert len(table(export(portal, name, "csv", tenant="payments"))) == len(found) + 1
    assert name in command.REPORTS


def test_a_range_includes_its_last_day_in_its_own_time_zone(clock, portal):
    # Summer time begins in Berlin on the last of these days.
    for name, time in {
        "early": "02-28T22:59:59.999",
        "first": "02-28T23:00",
        "last": "03-31T21:59:59.999",
        "late": "03-31T22:00",
    }.items():
        clock.time = datetime.fromisoformat(f"2030-{time}Z")
        log.record(SYSTEM, log.Entry("test", reason=name))
    clock.time = datetime(2030, 5, 1, tzinfo=UTC)
    march = {"action": "test", "from_": "2030-03-01", "to": "2030-03-31"}

    assert [row["reason"] for row in rows(portal, "events", **march)] == ["last", "late"]
    content = export(portal, form="csv", time_zone="Europe/Berlin", **march)
    assert [row["reason"] for row in table(content)[:-1]] == ["first", "last"]
    assert verify(content)["period"] == {
        "start": "2030-02-28T23:00:00.000000Z",
        "end": "2030-03-31T21:59:59.999999Z",
        "time_zone": "Europe/Berlin",
    }
    page = visit(portal, "auditor", "/audit/?from=2030-03-01&to=2030-03-31&time_zone=Europe/Berlin")
    assert "From 2030-03-01 00:00:00 to 2030-03-31 23:59:59, Europe/Berlin" in page.text
    assert page.html.count(">test</a>") == 2


@pytest.mark.parametrize(
    ("field", "query"),
    [
        ("from", {"from": "01/02/2024"}),
        ("from", {"from": "9000-01-01"}),
        ("to", {"to": "9999-12-31"}),
        ("to", {"from": "2024-02-02", "to": "2024-02-01"}),
        ("as_of", {"as_of": "2024-02-30"}),
        ("as_of", {"as_of": "0001-01-01T00:00+23:00"}),
        ("as_of", {"as_of": "2024-02-02", "to": "2024-02-02"}),
        ("time_zone", {"time_zone": "../../etc/passwd"}),
        ("role", {"role": "king"}),
    ],
)
def test_a_bad_filter_is_named(portal, field, query):
    response = Caller("auditor").request("GET", "audit/access.csv", **query)
    assert problem(response, 400)["field"] == field
    assert b'role="alert"' in client_of(portal, "auditor").get("/audit/access/", query).content


def test_the_register_has_approvals_diffs_and_the_result_in_each_cluster(portal):
    committed = portal.commit(mapping(to=["prod"]), reason="Go live", ticket="OPS-1")
    worker_saw("delivery.write", "prod-eu-1")
    observe("failed", "key-missing", cluster__name="prod-eu-1")
    rejected = portal.apply("payments-editor", mapping("other", to=["prod"]))
    reviewing.reject(portal.actor("payments-owner"), rejected.id, reason="No")

    second, first = rows(portal, "changes", tenant="payments")
    assert (second["state"], second["decided_by"]) == ("rejected", "payments-owner")
    assert (first["digest"], first["ticket"]) == (committed.digest, "OPS-1")
    assert (first["rule"]["approvals"], first["approvers"]) == (1, ["payments-approver"])
    assert first["proposed_at"] < first["approvals"][0]["time"] <= first["decided_at"]
    assert "+kind: Mapping" in first["diff"]
    assert [(c["cluster"], c["planned"], c["done"], c["now"]) for c in first["clusters"]] == [
        ("prod-eu-1", 1, 1, {"failed: key-missing": 1}),
        ("prod-us-1", 1, 0, {"pending": 1}),
    ]
    assert len(rows(portal, "changes", state="rejected")) == 1
    assert not rows(portal, "changes", to="2020-01-01")


def test_exposure_answers_who_allowed_a_key(portal):
    portal.commit(mapping(to=["dev", "prod"]))
    found = rows(portal, "exposure", key="payments/prod/db")
    assert [(r["cluster"], r["author"], r["approvers"]) for r in found] == [
        ("prod-eu-1", "payments-editor", ["payments-approver"]),
        ("prod-us-1", "payments-editor", ["payments-approver"]),
    ]
    assert len(rows(portal, "exposure", key="payments/*")) == 3
    assert not rows(portal, "exposure", key="payments/prod/d")
    assert "approved by payments-approver" in visit(portal, "auditor", "/audit/exposure/").text


def test_exceptions_come_with_their_follow_up(portal):
    portal.commit(mapping())
    worker_saw("delivery.drift", finding="Edited by kubectl.", managers=["kubectl"])
    worker_saw("delivery.restore")
    worker_saw("delivery.drift", finding="The object was deleted.", managers=[])
    unmanaged("elsewhere")
    portal.commit_removal()
    users.set_roles(portal.actor("admin"), "stranger", ["platform-admin"])

    found = rows(portal, "exceptions")
    assert [(row["kind"], row["who"], row["follow_up"]) for row in found[:5]] == [
        ("weakened-rule", "admin", None),
        ("unfinished-removal", "payments-editor", "open (removing)"),
        ("unmanaged-object", "", "open"),
        ("drift", "", "open"),
        ("drift", "kubectl", "restored"),
    ]
    observe("removed", seen={"ended_at": timezone.now()})
    assert not rows(portal, "exceptions", kind="unfinished-removal")


def test_every_view_and_export_is_on_the_record(portal):
    visit(portal, "auditor", "/audit/exposure/?key=x")
    export(portal, "access", "csv", role="owner")
    Caller("payments-viewer").request("GET", "audit/changes.csv")
    assert [
        (e["action"], e["object_name"], e["outcome"]) for e in portal.events(object_kind="AuditLog")
    ] == [
        ("audit.read", "exposure", "success"),
        ("audit.export", "access", "success"),
        ("audit.export", "changes", "refused"),
    ]


def test_break_glass_and_a_weakened_rule_are_exceptions(portal):
    strict = environment("prod", approvals=1)
    strict["spec"]["breakGlass"] = ["payments-editor"]
    portal.apply("admin", strict)
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    break_glass.break_glass(
        portal.actor("payments-editor"), change.id, change.digest, reason="Outage"
    )

    def found(who, kind):
        told = rows(portal, "exceptions", who, kind=kind)
        return [(row["who"], row["what"], row["follow_up"]) for row in told]

    assert found("payments-owner", "break-glass") == [("payments-editor", "Outage", "open")]
    break_glass.review(portal.actor("payments-owner"), change.id, note="Justified")
    assert found("auditor", "break-glass")[0][2] == "reviewed by payments-owner"
    assert rows(portal, "exposure")[0]["break_glass_by"] == "payments-editor"
    portal.apply("admin", environment("prod", approvals=0))
    assert "approval" in found("auditor", "weakened-rule")[0][1]
