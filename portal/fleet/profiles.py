"""The stored operator profiles, for the rules that depend on them."""

from portal.documents.platform import ClusterSpec
from portal.fleet.models import Cluster, OperatorProfile
from portal.operators import known


def live_profiles() -> known.Profiles:
    return {row.name: row.parsed for row in OperatorProfile.objects.live()}


def reserved_namespaces() -> frozenset[str]:
    """Only the clusters that name their operators' namespaces are read."""
    clusters = Cluster.objects.live().filter(document__spec__has_key="operatorNamespaces")
    named = clusters.values_list("document__spec__operatorNamespaces", flat=True)
    return known.reserved_namespaces(live_profiles().values()).union(*named)


def spec_with_profile_namespaces(cluster: Cluster) -> ClusterSpec:
    return known.with_profile_namespaces(cluster.parsed.spec, live_profiles())
