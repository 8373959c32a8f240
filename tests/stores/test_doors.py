"""Managed stores by page and by route."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accounts.tokens import create_token
from portal.fleet.models import Backend, ClusterStatus
from portal.stores.models import ManagedStore
from portal.tenants.models import Tenant
from tests.stores.support import READER, managed_vault, payments, seen_store
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import visit

EDIT = "/backends/vault/edit/"


@pytest.fixture
def get(portal, client):
    def get(who, path):
        token = create_token(SYSTEM, who)[1]
        return client.get(f"/api/v1/{path}", HTTP_AUTHORIZATION=f"Bearer {token}").json()["results"]

    return get


def stored_store():
    return Backend.objects.get().document["spec"]["store"]


def test_the_form_switches_a_store_to_managed_and_back(portal):
    def save(typed):
        visit(portal, "admin", EDIT).press("Save", typed)
        return stored_store()

    assert save({"spec.store.managed": "on"}) == {"managed": {}}
    assert "Nothing was different" in visit(portal, "admin", EDIT).press("Save").text
    assert save({"spec.store.managed.authMount": "k8s"}) == {"managed": {"authMount": "k8s"}}
    assert save({"spec.store.managed.authMount": ""}) == {"managed": {}}
    back = {"spec.store.managed": None, "spec.store.existing.name": "vault"}
    assert save(back) == documents.backend()["spec"]["store"]


def test_an_untouched_form_keeps_a_managed_override(portal):
    portal.apply("admin", documents.backend(environments={"prod": {"store": {"managed": {}}}}))
    assert "Nothing was different" in visit(portal, "admin", EDIT).press("Save").text


def test_the_tenants_form_sets_an_identity(portal):
    typed = {f"spec.backends[0].identity.{name}": value for name, value in READER.items()}
    page = visit(portal, "admin", "/tenants/payments/edit/").press("Save", typed)
    (granted,) = Tenant.objects.get(name="payments").document["spec"]["backends"]
    assert granted["identity"] == READER, page.text
    assert "secret-reader" in visit(portal, "payments-viewer", "/tenants/payments/").text


def test_a_member_sees_what_each_namespace_needs(portal, get):
    portal.apply("admin", managed_vault(), payments())
    portal.commit(documents.mapping(namespace="payments-api"))
    needed = get("payments-viewer", "tenants/payments/store-prerequisites/")
    assert [(n["environment"], n["manifest"]["metadata"]["namespace"]) for n in needed] == [
        ("dev", "payments"),
        ("dev", "payments-api"),
        ("prod", "payments"),
    ]
    text = visit(portal, "payments-viewer", "/tenants/payments/stores/").text
    assert "kind: ServiceAccount metadata: name: secret-reader namespace: payments-api" in text


def test_a_stores_health_is_its_tenants_and_is_not_green_unseen(portal, get):
    seen_store(state="ready")
    assert [store["state"] for store in get("payments-viewer", "stores/")] == ["ready"]
    assert get("search-owner", "stores/") == get("admin", "stores/?cluster=prod-eu-1") == []
    ClusterStatus.objects.update(known_since=timezone.now() - timedelta(hours=1))
    assert [store["state"] for store in get("payments-viewer", "stores/")] == ["unreachable"]


def test_an_admin_overwrites_a_drifted_store_from_the_list(portal):
    seen_store(state="blocked", cause="drifted", divergence="edited")
    assert not visit(portal, "payments-owner", "/stores/").offers("Overwrite")
    visit(portal, "admin", "/stores/?backend=vault").press("Overwrite")
    assert ManagedStore.objects.get().overwrite == "edited"
    assert portal.events(action="store.overwrite")[0]["tenant"] == "payments"


def test_the_page_and_the_route_give_the_same_policy(portal, get):
    portal.apply("admin", managed_vault(), payments())
    (policy,) = get("auditor", "tenants/payments/policies/?environment=prod")
    rules, text = (
        policy["files"][0]["content"],
        visit(portal, "auditor", "/tenants/payments/policies/").text,
    )
    assert 'path "secret/data/payments/prod/*"' in rules
    assert all(" ".join(part.split()) in text for part in (rules, *policy["commands"]))
