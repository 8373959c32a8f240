"""The list of mappings is written a mapping at a time, and has a quick form."""

from portal.api.views import mappings
from tests.api.client import Caller
from tests.support.documents import mapping


def test_a_list_says_what_each_mapping_says_alone(portal, monkeypatch):
    monkeypatch.setattr(mappings, "_DELIVERIES_AT_ONCE", 2)
    portal.commit(mapping("a", to=["dev", "prod"]), mapping("b"), mapping("c", description="[]"))
    portal.commit(mapping("a"))
    client = Caller("payments-viewer")

    alone = [client.get(f"tenants/payments/mappings/{name}/") for name in "abc"]

    assert client.get("mappings/") == {"count": 3, "next": None, "previous": None, "results": alone}


def test_summaries_count_the_states_of_ones_own_mappings(portal):
    portal.commit(mapping(to=["dev", "prod"]))
    portal.commit(mapping())
    portal.commit(mapping(tenant="search"))

    [summary] = Caller("payments-viewer").get("mapping-summaries/")["results"]

    assert (summary["name"], summary["revision"]) == ("db", 2)
    assert summary["states"] == {"pending": 1, "removing": 2}
