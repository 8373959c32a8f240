"""The reports, where a key arrives, a rule weakens or a removal ends by some other road."""

import json
from datetime import UTC, datetime

import pytest

from portal.accounts import users
from portal.actors import WORKER
from portal.audit import log
from portal.catalogue.revoking import restore_key, revoke_key
from portal.changes import break_glass, revising
from portal.changes.deciding import expire_overdue
from portal.documents.fields import Ref
from portal.mappings.operations import abandon_cluster
from portal.tenants import people
from tests.audit.support import export, rows
from tests.support.documents import administration, backend, cluster, environment, mapping, tenant
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import visit

KEY = "payments/prod/db"


def columns(found, *names):
    return [tuple(row[name] for name in names) for row in found]


def test_a_cluster_that_joins_and_a_restored_key_keep_the_mappings_approvers(portal):
    approved = portal.commit(mapping(to=["prod"]))
    portal.apply("admin", cluster("late", "prod"))
    revoke_key(portal.actor("admin"), "vault", KEY)
    restore_key(portal.actor("admin"), "vault", KEY)
    portal.commit(mapping(to=["prod"], refreshInterval="2h"))

    found = rows(portal, "exposure", "payments-owner", key=KEY)
    allowed = (str(approved.id), "payments-editor", ["payments-approver"])
    assert columns(found, "change_id", "author", "approvers") == [allowed] * 6
    assert [row["opened_by"] for row in found] == [None, None, *["admin"] * 4]
    page = visit(portal, "auditor", "/audit/exposure/?cluster=late").text
    assert "later change by admin" in page
    assert "no approval needed" not in page


def test_a_name_that_one_tenant_frees_for_another_reveals_neither(portal):
    def in_payments(**labels):
        return [{"environment": "prod", "namespace": "payments", "clusterLabels": labels}]

    portal.commit(mapping(destinations=in_payments(region="eu")))
    namespaces = [{"environment": "prod", "names": ["payments"]}]
    portal.apply("admin", tenant(namespaces=[]), tenant("search", namespaces=namespaces))
    portal.commit(mapping(tenant="search", destinations=in_payments(tier="gold")))
    portal.apply("admin", cluster("prod-eu-1", "prod", {"region": "eu", "tier": "gold"}))
    portal.commit_removal()

    found = rows(portal, "exposure", "search-owner")
    assert columns(found, "author", "opened_by") == [("search-editor", "another tenant")]
    assert b"payments-" not in export(portal, "exposure", who="search-owner")
    assert rows(portal, "exposure", tenant="search")[0]["opened_by"] == "payments-editor"
    assert rows(portal, "changes", "payments-owner")[0]["clusters"][0]["now"] == {"removing": 1}


@pytest.mark.parametrize("who", ["auditor", "payments-owner"])
def test_a_secret_is_found_under_any_of_its_spellings(portal, who):
    azure = backend("azure", provider="azure-key-vault", vault=None)
    portal.apply("admin", azure, tenant(backends=[{"name": "azure", "prefixes": ["*"]}]))
    for name, key in {"a": "secret/Pay--DB", "b": "pay--db", "c": "x-pay--db"}.items():
        portal.commit(mapping(name, backend="azure", key=key))
    assert {row["mapping"] for row in rows(portal, "exposure", who, key="pay--db")} == {"a", "b"}
    assert not rows(portal, "exposure", "search-owner", key="pay--db")


def test_the_register_tells_which_approvals_counted(clock, portal):
    portal.apply("admin", environment("prod", 2, expiresAfter="1h", breakGlass=["payments-editor"]))
    editor = portal.actor("payments-editor")
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    portal.approve("payments-owner", change)
    change = revising.revise(editor, change.id, json.dumps(mapping(to=["prod", "dev"])))
    portal.approve("payments-approver", change)
    people.deactivate(SYSTEM, "payments-approver")
    break_glass.break_glass(editor, change.id, change.digest, reason="Outage")
    portal.apply("payments-editor", mapping("other", to=["prod"]))
    clock.time = datetime(2030, 2, 1, tzinfo=UTC)
    expire_overdue()

    expired, forced = rows(portal, "changes", tenant="payments")
    assert (expired["state"], expired["decided_by"]) == ("expired", "expiry")
    assert (forced["approvers"], forced["break_glass_reason"]) == ([], "Outage")
    assert [approval["is_void"] for approval in forced["approvals"]] == [True, True]
    still_open = rows(portal, "exceptions", from_="2030-01-20")
    assert columns(still_open, "kind", "follow_up") == [("break-glass", "open")]


def test_a_weakening_that_a_second_admin_approved_is_an_exception(portal):
    users.add_user(SYSTEM, "second", ["platform-admin"])
    portal.apply("admin", administration(twoPerson=True))
    before = rows(portal, "exceptions")
    change = portal.apply("admin", environment("prod", 0))
    assert len(rows(portal, "exceptions")) == len(before)
    portal.approve("second", change)

    newest, *others = rows(portal, "exceptions")
    assert (newest["who"], newest["follow_up"]) == ("admin", "approved by second")
    assert "lowers the approvals" in newest["what"]
    assert len(others) == len(before)
    assert not rows(portal, "exceptions", "payments-owner")


def test_drift_of_a_store_is_listed_for_as_long_as_it_lasted(clock, portal):
    def saw(month, verb, where, **detail):
        clock.time = datetime(2030, month, 15, tzinfo=UTC)
        store = Ref("SecretStore", "payments/vault", "payments")
        log.record(WORKER, log.Entry(f"store.{verb}", store, detail=detail | {"cluster": where}))

    saw(1, "drift", "dev-1", finding="Edited.", managers=["kubectl"])
    saw(1, "drift", "prod-eu-1", finding="Edited.", managers=["helm"])
    saw(2, "restore", "dev-1")
    saw(4, "restore", "prod-eu-1")
    march = rows(portal, "exceptions", "payments-owner", from_="2030-03-01", to="2030-03-31")
    assert columns(march, "kind", "who", "follow_up") == [("drift", "helm", "restored")]
    assert not rows(portal, "exceptions", "search-owner")


def test_an_abandoned_removal_is_never_taken_for_a_finished_one(portal):
    portal.commit(mapping())
    portal.remove("admin", Ref("Cluster", "dev-1"), "remove")
    abandon_cluster(portal.actor("admin"), "dev-1")
    found = rows(portal, "exceptions", "payments-owner")
    assert columns(found, "kind", "follow_up") == [("unfinished-removal", "abandoned by admin")]
