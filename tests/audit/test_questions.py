"""A report answers the question that was asked, however it was typed."""

import io
import re
import zipfile
from datetime import UTC, datetime
from html import unescape

import pytest
from django.utils import timezone

from portal.accounts import tokens, users
from portal.changes import break_glass
from portal.evidence import packs
from portal.evidence.keyring import load_keyring
from portal.evidence.pack_building import build_pack
from portal.evidence.proof.files import in_words, verify_file
from portal.mappings import ledger
from portal.mappings.attesting import attest_gone
from portal.tenants import service_accounts
from tests.api.client import Caller, problem
from tests.audit.support import export, rows, verify
from tests.support.documents import environment, mapping, tenant
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import client_of, visit
from tests.web.scene import observe


def link(page, text):
    return unescape(
        re.search(
            rf'href="([^"]*)"[^>]*>(?:<svg(?:(?!</svg>).)*</svg>)?{text}</a>', page.html, re.S
        )[1]
    )


def follow(portal, page, text):
    address = link(page, text)
    return visit(portal, "auditor", page.path + address if address[0] == "?" else address)


@pytest.fixture
def visitor_in_march(clock, portal):
    """Somebody was a platform admin for an hour of the 5th of March, in Berlin."""
    clock.time = datetime(2030, 3, 4, 23, 30, tzinfo=UTC)
    users.set_roles(portal.actor("admin"), "stranger", ["platform-admin"])
    clock.time = datetime(2030, 3, 5, 0, 30, tzinfo=UTC)
    users.set_roles(SYSTEM, "stranger", [])
    clock.time = datetime(2030, 4, 1, tzinfo=UTC)
    return portal


def test_any_time_on_a_day_has_what_came_and_went(visitor_in_march):
    portal = visitor_in_march
    day = {"user": "stranger", "as_of": "2030-03-05", "time_zone": "Europe/Berlin"}
    assert not rows(portal, "access", **day)
    assert len(rows(portal, "access", any_time="true", **day)) == 1
    assert not rows(portal, "access", any_time="true", **day | {"as_of": "2030-03-04"})
    assert not rows(portal, "access", any_time="true", user="stranger")

    answer = Caller("auditor").request("GET", "audit/access.jsonl", any_time="true", **day)
    assert verify(answer.getvalue())["rows"] == 1


@pytest.mark.parametrize("as_of", ["2020-03-05T12:00:00Z", "9000-01-01"])
def test_any_time_needs_a_day_that_has_begun(portal, as_of):
    response = Caller("auditor").request("GET", "audit/access.csv", any_time="true", as_of=as_of)
    assert problem(response, 400)["field"] == "as_of"


def test_the_tabs_keep_the_day(visitor_in_march):
    portal = visitor_in_march
    query = "as_of=2030-03-05&any_time=true&time_zone=Europe/Berlin"
    page = visit(portal, "auditor", f"/audit/access/?{query}")
    for tab in ("Exposure", "Events", "Change register", "Exceptions", "Access"):
        page = follow(portal, page, tab)
        assert "From 2030-03-05 00:00:00 to 2030-03-05 23:59:59, Europe/Berlin" in page.text, tab
    assert (page.values["as_of"], page.values["any_time"]) == ("2030-03-05", "true")

    page = visit(portal, "auditor", "/audit/access/?as_of=2030-03-05")
    page = follow(portal, follow(portal, page, "Events"), "Exposure")
    assert "As of 2030-03-05 23:59:59" in page.text


@pytest.mark.parametrize("path", ["/audit/", "/audit/access/", "/audit/exceptions/"])
def test_rows_are_in_the_zone_of_the_heading(visitor_in_march, path):
    page = visit(visitor_in_march, "auditor", f"{path}?from=2030-03-05&time_zone=Europe/Berlin")
    assert "2030-03-05 00:30 CET" in page.text
    assert "<time" not in page.html.partition("<table")[2].partition("</table>")[0]


def test_a_service_accounts_token_is_granted_by_its_issuer_and_counts_as_its_use(portal):
    service_accounts.create(portal.actor("admin"), "payments", "ci")
    _, secret = service_accounts.issue_token(portal.actor("payments-owner"), "payments", "ci")
    assert [r["last_used_at"] for r in rows(portal, "access", user="payments/ci")] == [None, None]

    tokens.authenticate_token(SYSTEM, secret)
    account, token = rows(portal, "access", user="payments/ci")
    assert (account["granted_by"], token["granted_by"]) == ("admin", "payments-owner")
    assert token["event_sequence"] == portal.events(action="token.create")[-1]["sequence"]
    assert account["last_used_at"] == token["last_used_at"] > token["valid_from"]


@pytest.mark.parametrize(
    ("path", "query", "shown"),
    [
        ("/audit/", "actor_name=Payments-App&action=MAPPING", "mapping.create"),
        ("/audit/", "object_name=payments/db", "mapping.create"),
        ("/audit/changes/", "author=EDITOR&ticket=ops", "Create mapping db"),
        ("/audit/access/", "user=Approver&tenant=pay", "payments-approver"),
        ("/audit/exposure/", "cluster=EU", "prod-eu-1"),
        ("/audit/exposure/", "key=PROD/d&secret=Payments/D", "payments/prod/db"),
    ],
)
def test_a_page_falls_back_on_parts_of_names_and_exports_what_it_shows(portal, path, query, shown):
    portal.commit(mapping(to=["prod"]), ticket="OPS-1")
    page = visit(portal, "auditor", f"{path}?{query}")
    assert "Nothing has exactly the names" in page.text
    assert shown in page.text
    file = client_of(portal, "auditor").get(link(page, "JSON Lines")).getvalue()
    assert verify(file)["rows"] == page.html.count("<tr>") - 1
    assert "Nothing matches" in follow(portal, page, "Match whole names only").text


def test_a_whole_name_means_only_itself_until_parts_are_asked_for(portal):
    portal.commit(mapping(), mapping("db-replica"))
    page = visit(portal, "auditor", "/audit/exposure/?secret=db")
    assert "db-replica" not in page.text
    assert "db-replica" in follow(portal, page, "Match parts of names too").text
    assert not rows(portal, "exposure", secret="DB")


def test_exposure_takes_a_key_and_a_secret_as_any_page_prints_them(portal):
    def keys(**filters):
        return {row["key"] for row in rows(portal, "exposure", **filters)}

    whole_store = {"name": "vault", "prefixes": ["*"], "allowFind": True, "shared": True}
    portal.apply("admin", tenant(backends=[whole_store]))
    find = [{"find": {"path": "payments/${environment}/", "name": {"regexp": ".*"}}}]
    portal.commit(
        mapping(to=["dev", "prod"]),
        mapping("replica", key="payments/${environment}/db-replica"),
        mapping("all", data=[], dataFrom=find),
    )
    in_dev = {"payments/dev/db", "payments/dev/*"}
    assert keys(key="payments/dev/db") == keys(key="secret/data/payments/dev/db") == in_dev
    assert keys(key="payments/${environment}/db") == {*in_dev, "payments/prod/db"}
    assert keys(key="secret/data/payments/dev/d*") == {*in_dev, "payments/dev/db-replica"}
    assert keys(key="REPLICA", match="partial") == {"payments/dev/db-replica"}
    assert keys(secret="payments/replica") == {"payments/dev/db-replica"}
    assert keys(key="REPLICA") == keys(secret="search/replica") == set()


def test_the_exposure_page_says_who_allowed_each_field(portal):
    portal.apply("admin", environment("prod", 1, breakGlass=["payments-editor"]))
    document = mapping(to=["prod"])
    portal.commit(document)
    root = {"key": "payments/prod/db", "property": "root", "version": "3"}
    document["spec"]["data"].append({"secretKey": "root", "remoteRef": root})
    urgent = portal.apply("payments-editor", document)
    break_glass.break_glass(
        portal.actor("payments-editor"), urgent.id, urgent.digest, reason="Down"
    )

    page = visit(portal, "auditor", "/audit/exposure/?cluster=prod-eu-1")
    first, second = page.html.partition("<tbody>")[2].split("</tr>")[:2]
    assert "vault: password<" in first
    assert "approved by payments-approver" in first
    assert "vault: root · version 3<" in second
    assert "break-glass by payments-editor" in second
    assert "prod-eu-1" in follow(portal, page, "payments/db").text


def test_the_exposure_page_says_how_a_copy_ended(portal):
    portal.commit(mapping())
    portal.commit_removal("db", secret="keep")
    (ended,) = observe("removed", seen={"ended_at": timezone.now()})
    ledger.close_exposures({ended: True}, timezone.now())
    assert "a retained copy" in visit(portal, "auditor", "/audit/exposure/").text

    attest_gone(portal.actor("payments-owner"), ended.id, reason="Deleted with kubectl")
    assert "Nothing matches" in visit(portal, "auditor", "/audit/exposure/").text
    page = visit(portal, "auditor", "/audit/exposure/?from=2020-01-01")
    assert "copy gone by the word of payments-owner" in page.text


def test_events_are_found_by_the_short_id_that_the_list_shows(portal):
    change = portal.commit(mapping(to=["prod"]))
    short = change.id.hex[:8]
    for query in (f"change_id={short}", f"object_name={short}"):
        assert "change.approve" in visit(portal, "auditor", f"/audit/?{query}").text
    found, whole = (rows(portal, "events", change_id=str(id_)) for id_ in (short, change.id))
    assert [row["id"] for row in found] == [row["id"] for row in whole] != []
    assert "first eight digits" in visit(portal, "auditor", "/audit/?change_id=abc").text


def test_a_tenant_is_found_in_any_letter_case(portal):
    portal.commit(mapping())
    for who in ("auditor", "payments-owner"):
        manifest = verify(export(portal, "exposure", who=who, tenant="Payments"))
        assert (manifest["rows"], manifest["tenants"]) == (1, ["payments"])
        assert "warning" not in manifest


def test_an_unknown_tenant_is_warned_of_wherever_the_answer_goes(portal):
    warning = "No tenant has ever had this name. Did you mean"
    assert warning in visit(portal, "auditor", "/audit/access/?tenant=paymnets").text
    assert warning in verify(export(portal, "access", tenant="paymnets"))["warning"]

    page = visit(portal, "auditor", "/audit/packs/").press("Build a pack", {"tenant": "paymnets"})
    assert warning in page.text
    (pack,) = packs.packs_for(portal.actor("auditor"))
    build_pack(str(pack.id))
    pack, parts = packs.download_pack(portal.actor("auditor"), pack.id)
    file = io.BufferedReader(io.BytesIO(b"".join(parts)))
    assert warning in pack.problem
    assert warning in in_words(verify_file(file, load_keyring().public))
    assert warning in zipfile.ZipFile(file).read("summary.html").decode()


def test_to_an_owner_another_tenant_is_like_an_unknown_one(portal):
    warnings = {
        verify(export(portal, "access", who="search-owner", tenant=name))["warning"]
        for name in ("payments", "nowhere")
    }
    assert warnings == {"You own no tenant of this name."}
