"""No tenant's pattern matches a namespace that a cluster names as its operator's."""

from portal.documents.fields import Ref
from portal.fleet.profiles import reserved_namespaces
from tests.changes.support import deliveries, refusal_of, warnings
from tests.operators.support import profile
from tests.support import documents

NAMESPACE = "payments-eso"
NAMING = documents.cluster("dev-1", operatorNamespaces=["external-secrets", NAMESPACE])


def test_a_mapping_to_it_is_refused(portal):
    assert "is blocked" in warnings(portal.apply("admin", NAMING))["operator-namespace"]
    refusal = refusal_of(portal.apply, "payments-editor", documents.mapping(namespace=NAMESPACE))
    assert refusal.problems[0].code == "namespace-not-granted"
    assert NAMESPACE in reserved_namespaces()


def test_a_delivery_there_is_blocked_and_never_ended_until_it_is_freed(portal):
    portal.commit(documents.mapping(namespace=NAMESPACE))
    for taking, freeing in (
        (NAMING, documents.cluster("dev-1")),
        (profile(namespace=NAMESPACE), profile()),
    ):
        portal.apply("admin", taking, secret="remove")
        assert deliveries() == {"dev-1": "blocked grant-withdrawn"}
        assert portal.apply("admin", freeing).flags
        assert deliveries() == {"dev-1": "pending"}


def test_removing_the_cluster_frees_it_and_so_widens_access(portal):
    portal.apply("admin", NAMING)
    change = portal.remove("admin", Ref("Cluster", "dev-1"))
    assert change.flags == [
        f"Cluster dev-1 lets tenants' patterns match the namespace {NAMESPACE}."
    ]
    assert NAMESPACE not in reserved_namespaces()
