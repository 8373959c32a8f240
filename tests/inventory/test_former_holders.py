"""What left a namespace is history of the tenant that held the namespace then."""

import pytest
from django.utils import timezone

from portal.documents.fields import Ref
from portal.inventory.adopting import request_adoption
from tests.api.client import Caller
from tests.inventory.rows import unmanaged, unmanaged_store
from tests.support import documents
from tests.web.pages import visit


def grant(portal, tenant, *names):
    namespaces = [{"environment": "dev", "names": list(names)}]
    portal.apply("admin", documents.tenant(tenant, namespaces=namespaces))


def left():
    return {"ended_at": timezone.now(), "ending": "deleted"}


def listed(who, kind="external-secrets", **query):
    return [
        row["name"] for row in Caller(who).list(f"inventory/{kind}/", include_ended=True, **query)
    ]


@pytest.fixture
def former(portal):
    unmanaged_store("ledger-store", "payments", **left())
    return unmanaged("ledger", **left())


def test_the_next_holder_of_a_namespace_sees_only_what_left_in_its_time(portal, former):
    grant(portal, "payments", "payments-jobs")
    grant(portal, "search", "payments")
    unmanaged("ours", **left())
    unmanaged("present")

    assert listed("search-owner") == listed("admin", tenant="search") == ["ours", "present"]
    assert listed("search-owner", "stores") == []
    assert listed("auditor") == ["ledger", "ours", "present"]
    for url in (
        "/inventory/?show=all",
        "/inventory/?show=all&q=edg",
        "/inventory/stores/?show=all",
    ):
        assert "ledger" not in visit(portal, "search-owner", url).html
        assert "ledger" in visit(portal, "auditor", url).html
    for url in (f"/inventory/{former.id}/", f"/inventory/adopt/?object={former.id}"):
        assert visit(portal, "search-owner", url).status == 404


def test_a_tenant_keeps_its_own_history_when_its_grant_is_respelt_or_returns(portal, former):
    grant(portal, "payments", "pay*")
    assert listed("payments-viewer") == ["ledger"]

    grant(portal, "payments", "elsewhere")
    unmanaged("meanwhile", **left())
    grant(portal, "payments", "payments")
    assert listed("payments-viewer") == ["ledger"]


def test_a_new_tenant_of_the_same_name_starts_with_no_history(portal, former):
    adoption = request_adoption(portal.actor("payments-editor"), [unmanaged("present").id])
    portal.remove("admin", Ref("Tenant", "payments"), "keep")
    portal.apply("admin", documents.tenant())

    assert listed("payments-owner") == ["present"]
    assert Caller("payments-owner").list("adoptions/") == []
    assert visit(portal, "payments-owner", f"/inventory/adoptions/{adoption.id}/").status == 404
    assert len(Caller("auditor").list("adoptions/")) == 1
