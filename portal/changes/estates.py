from portal.changes.known_clusters import known_clusters
from portal.documents.kinds import PLATFORM_KINDS
from portal.policy.estate import Estate
from portal.reads import Reads


def stored_estate() -> Estate:
    clusters = known_clusters(Reads()).values()
    records = (
        clusters if kind.name == "Cluster" else kind.model.objects.live() for kind in PLATFORM_KINDS
    )
    return Estate.of(record.parsed for some in records for record in some if not record.removed_at)
