"""Pages of a mapping that reaches many namespaces."""

from portal.mappings.models import Delivery
from tests.support import documents
from tests.support.namespaces import guest, has_namespaces
from tests.web.pages import visit


def test_the_flow_groups_by_environment_and_cluster_with_failures_first(portal):
    clusters = [f"prod-{number}" for number in range(10)]
    portal.apply("admin", guest(), *(documents.cluster(name, "prod") for name in clusters))
    for cluster in ("dev-1", *clusters):
        has_namespaces(cluster, ["payments", *(f"team-{number}" for number in range(9))])
    change = portal.apply(
        "search-editor", documents.mapping("pull", "platform", to=["dev", "prod"], namespace="*")
    )
    plan = visit(portal, "search-approver", f"/changes/{change.id}/").text
    assert "Gives 10 namespaces on 10 prod clusters the key" in plan
    portal.approve("search-approver", change)
    Delivery.objects.update(state="synced")
    Delivery.objects.filter(cluster__name="prod-7").update(state="failed", cause="key-missing")

    text = visit(portal, "search-viewer", "/tenants/platform/mappings/pull/").text

    order = [text.index(words) for words in ("prod-7", "prod-0", "4 more clusters", "dev-1")]
    assert (order, "prod-9" in text) == (sorted(order), False)
    assert "5 more with this cause" in text
    rows = visit(
        portal, "search-viewer", "/deliveries/?mapping=pull&environment=dev&namespace=team-3"
    )
    assert rows.text.count("/pull") == 1
    received = visit(portal, "payments-viewer", "/tenants/payments/").text
    assert ("Secret pull from platform" in received, "team-" in received) == (True, False)
