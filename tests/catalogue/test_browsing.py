"""The key browser, its reports and completion show a tenant only what its grants reach."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.api.client import Caller, problem
from tests.catalogue.support import catalogued, store
from tests.support import documents
from tests.web.pages import client_of, visit

OWN = ["payments/dev/db", "payments/dev/fax", "payments/prod/db"]


@pytest.fixture(autouse=True)
def keys(portal):
    old = {"changed_at": timezone.now() - timedelta(days=100), "fields": ["password", "username"]}
    others = ("search/dev/index", "Payments/dev/db", "payments-eu/dev/db", "payments/test/db")
    catalogued(portal, dict.fromkeys([*OWN[:2], *others], old) | {OWN[2]: {}})
    portal.commit(documents.mapping(to=["dev", "prod"]))


def listed(who, **query):
    return [row["key"] for row in Caller(who).list("keys/", **query)]


def test_members_see_their_grants_and_admins_everything():
    assert listed("payments-viewer") == listed("admin", tenant="payments") == OWN
    assert listed("payments-viewer", search="index") == listed("stranger") == []
    assert listed("payments-viewer", tenant="search") == []
    assert len(listed("auditor")) == 7
    assert Caller("payments-viewer").list("keys/", search="FAX")[0] | {"changedAt": 0} == {
        **{"key": "payments/dev/fax", "backend": "vault", "environments": ["dev", "prod"]},
        **{"version": "1", "changedAt": 0, "deleted": False, "expiresAt": None, "inUse": False},
        "fieldNames": ["password", "username"],
        "describedAt": Caller("admin").list("keys/", search="fax")[0]["describedAt"],
    }


def test_exact_keys_and_namespaces_in_grants_limit_the_names(portal):
    grant = {"name": "vault", "prefixes": ["${namespace}/dev/"], "keys": ["payments/test/d"]}
    portal.apply("admin", documents.tenant(backends=[grant]))
    assert set(listed("payments-viewer")) == {*OWN[:2], "payments-eu/dev/db"}


@pytest.mark.parametrize(
    ("prefix", "namespaces", "own", "others"),
    [
        ("at/${cluster}/", ["payments"], ["dev-1"], ["prod-eu-1", "dev-10", "billing"]),
        ("at/${namespace}/", ["pay*"], ["pay", "pay-a"], ["repay", "pay_a"]),
        ("at/${namespace}/", ["k*", "o*"], ["kafka", "openshifty"], ["kube-system", "openshift"]),
    ],
)
def test_a_variable_shows_only_what_it_can_stand_for(portal, prefix, namespaces, own, others):
    store({f"at/{name}/db": {} for name in (*own, *others)})
    tenant = documents.tenant(
        namespaces=[{"environment": "dev", "names": namespaces}],
        backends=[{"name": "vault", "prefixes": [prefix]}],
    )
    portal.apply("admin", tenant)
    assert set(listed("payments-viewer")) == {f"at/{name}/db" for name in own}
    caller = Caller("payments-viewer")
    for name in (*own, *others):
        found = caller.get("backends/vault/key/", key=f"at/{name}/db")["catalogues"]
        assert bool(found) == (name in own)


def test_the_reports_list_unused_grants_and_old_mapped_keys(portal):
    assert listed("admin", report="unused") == ["payments/dev/fax", "search/dev/index"]
    assert listed("payments-viewer", report="unused") == ["payments/dev/fax"]
    assert listed("admin", report="unrotated") == ["payments/dev/db"]
    assert listed("admin", report="unrotated", days=101) == []
    assert listed("admin", report="unrotated", days=0) == ["payments/dev/db", "payments/prod/db"]
    text = visit(portal, "payments-viewer", "/keys/?report=unused").text
    assert ("payments/dev/fax" in text, "payments/dev/db" in text) == (True, False)


def test_another_tenants_key_looks_like_one_that_is_not_there(portal):
    portal.commit(documents.mapping("index", "search", key="search/dev/index"))
    caller = Caller("payments-owner")
    there, absent = (
        caller.get("backends/vault/key/", key=key) | {"key": ""}
        for key in ("search/dev/index", "search/dev/nothing")
    )
    assert there == absent
    assert caller.list("backends/vault/catalogue/")[0]["keyCount"] is None
    assert Caller("admin").list("backends/vault/catalogue/")[0]["keyCount"] == 7


def test_completion_offers_keys_with_their_placeholder_and_then_fields(portal):
    def suggested(part, key):
        row = "spec.data[0].remoteRef"
        query = {"spec.backend": "vault", "field": f"{row}.{part}", f"{row}.key": key}
        answer = client_of(portal, "payments-editor").get("/tenants/payments/suggestions/", query)
        return re.findall(r'value="(.*?)"', answer.content.decode())

    folder = "payments/${environment}/"
    assert suggested("key", "") == [folder, f"{folder}db", f"{folder}fax"]
    assert suggested("key", f"{folder}f") == [f"{folder}fax"]
    assert suggested("key", "payments/prod/") == ["payments/prod/db"]
    assert suggested("key", "index") == suggested("property", "search/dev/index") == []
    assert suggested("property", f"{folder}db") == ["password", "username"]
    assert suggested("key", "\0(*") == []


@pytest.mark.parametrize("key", ["a/../b", "a\0b", "x" * 513, "a/${region}/db", " "])
def test_a_key_that_cannot_be_one_is_refused_with_the_reason(portal, key):
    response = Caller("admin").request("GET", "backends/vault/key/", key=key)
    assert problem(response, 400)["field"] == "key"
    page = client_of(portal, "admin").get("/keys/where/", {"backend": "vault", "key": key})
    assert page.status_code == 400


def test_the_browser_survives_any_query_string(portal):
    client = client_of(portal, "admin")
    for value in ("\0", "-1", "9" * 40, "(*[\\%_", "é"):
        for name in ("q", "page", "backend", "tenant", "days"):
            assert client.get("/keys/", {"report": "unrotated", name: value}).status_code == 200
