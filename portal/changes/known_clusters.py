"""Each process's copy of the clusters, so that a proposal does not load and validate them all."""

from uuid import UUID

from portal.changes.models import OF_PLATFORM, Revision
from portal.fleet.models import Cluster
from portal.fleet.profiles import live_profiles
from portal.operators.known import reserved_namespaces
from portal.reads import Reads
from portal.records import batches

_known: tuple[UUID | None, dict[str, Cluster]] = (None, {})


def last_platform_change(reads: Reads) -> UUID | None:
    newest = Revision.objects.filter(OF_PLATFORM).order_by("-id").only("change_id")[:1]
    return next((revision.change_id for revision in reads.of(newest, "change_id")), None)


def known_clusters(reads: Reads) -> dict[str, Cluster]:
    """Threads share the rows, so alter none. Of their columns, trust only the document's."""
    global _known
    change_id = last_platform_change(reads)
    as_of, clusters = _known
    if change_id != as_of:
        stored = Cluster.objects.values_list("name", "revision", "updated_at")
        versions = {name: tuple(version) for name, *version in stored}
        clusters = {
            name: cluster
            for name, cluster in clusters.items()
            if (cluster.revision, cluster.updated_at) == versions.get(name)
        }
        for names in batches(versions.keys() - clusters.keys()):
            clusters |= Cluster.objects.in_bulk(names, field_name="name")
        _known = change_id, clusters
    return dict(clusters)


def known_reserved_namespaces() -> frozenset[str]:
    """As `fleet.profiles.reserved_namespaces`, for a caller that asks in every pass."""
    live = (c for c in known_clusters(Reads()).values() if not c.removed_at)
    named = (cluster.parsed.spec.operator_namespaces for cluster in live)
    return reserved_namespaces(live_profiles().values()).union(*named)
