"""Links outlive what they point to."""

import pytest

from portal.documents.fields import Ref
from portal.mappings import operations
from tests.support import documents
from tests.web.pages import client_of, visit

PAGES = ["/clusters/dev-1/", "/environments/dev/", "/backends/vault/"]
KEY = "/keys/where/?backend=vault&key=payments/dev/db"


@pytest.fixture
def retired(portal):
    """The environment dev has gone, with its cluster, the backend and the tenant search."""
    portal.commit(documents.mapping())
    portal.commit_removal()
    portal.remove("admin", Ref("Cluster", "dev-1"), "keep", reason="Moved to dev-2")
    operations.abandon_cluster(portal.actor("admin"), "dev-1", reason="It is switched off")
    portal.remove("admin", Ref("Tenant", "search"), "keep")
    portal.apply("admin", documents.tenant(namespaces=[], backends=[]))
    portal.remove("admin", Ref("Environment", "dev"))
    portal.remove("admin", Ref("Backend", "vault"))
    return portal


def test_a_removed_document_says_when_and_why_it_went(retired):
    for address in [*PAGES, KEY, "/tenants/search/"]:
        page = visit(retired, "auditor", address)
        assert (page.status, "was removed" in page.text) == (200, True), address
    assert "By admin · Moved to dev-2" in visit(retired, "auditor", PAGES[0]).text


def test_those_who_used_it_learn_that_it_went_and_no_more(retired):
    for address in [*PAGES, KEY]:
        page = visit(retired, "payments-viewer", address)
        assert (page.status, "was removed" in page.text) == (200, True), address
        assert not any(word in page.text for word in ("Moved to", "https://")), address


def test_to_others_it_is_as_if_it_had_never_been(retired):
    retired.apply("admin", documents.tenant("search", namespaces=[], backends=[]))
    for address in [*PAGES, KEY]:
        assert visit(retired, "search-owner", address).status == 404, address
    assert visit(retired, "auditor", "/clusters/dev-2/").status == 404


def test_a_withdrawn_grant_is_named_as_the_cause(portal):
    portal.apply("admin", documents.tenant(backends=[]))
    assert "no longer have a grant" in visit(portal, "payments-viewer", KEY).text


def test_the_live_page_of_a_draining_cluster_reloads_once_it_has_gone(retired):
    response = client_of(retired, "admin").get(PAGES[0], headers={"HX-Request": "true"})
    assert response["HX-Refresh"] == "true"
