from portal.changes.known_clusters import known_clusters
from portal.documents.kinds import PLATFORM_KINDS
from portal.fleet.namespaces import StoredNamespaces
from portal.policy.estate import Estate
from portal.reads import Reads


def stored_estate() -> Estate:
    clusters = known_clusters(Reads())
    records = (
        clusters.values() if kind.name == "Cluster" else kind.model.objects.live()
        for kind in PLATFORM_KINDS
    )
    estate = Estate.of(r.parsed for some in records for r in some if not r.removed_at)
    estate.namespaces = StoredNamespaces(clusters)
    return estate
