"""What profiles and mappings ask of a cluster's operators, against what was seen there."""

from collections import defaultdict
from dataclasses import dataclass

from portal.actors import Actor
from portal.fleet.models import Cluster
from portal.mappings.models import Mapping
from portal.mappings.queries import deliveries_for
from portal.operators.instances import Instance
from portal.operators.known import sighting
from portal.operators.profile import OperatorProfileDocument
from portal.posture.facts import Facts
from portal.posture.queries import checked_clusters_for, posture_of


@dataclass(frozen=True)
class Attachment:
    cluster: Cluster
    instance: Instance | None
    was_searched: bool


def clusters_by_profile(actor: Actor) -> dict[str, list[Cluster]]:
    clusters = defaultdict(list)
    for cluster in checked_clusters_for(actor).filter(removed_at=None):
        for name in set(cluster.parsed.spec.operator_profiles):
            clusters[name].append(cluster)
    return clusters


def attachments_of(actor: Actor, profile: OperatorProfileDocument) -> list[Attachment]:
    found = []
    for cluster in clusters_by_profile(actor)[profile.metadata.name]:
        facts = posture_of(cluster).facts
        instance = sighting(profile, facts.instances or ())
        found.append(Attachment(cluster, instance, _was_searched(facts, profile.spec.namespace)))
    return found


def _was_searched(facts: Facts, namespace: str) -> bool:
    return facts.instances is not None and (not facts.searched or namespace in facts.searched)


def clusters_lacking_reloader(actor: Actor, mapping: Mapping) -> list[str]:
    """Where a mapping asks for restarts, and no running Reloader has been seen."""
    if not mapping.parsed.spec.restart_on_rotation:
        return []
    reached = deliveries_for(actor).filter(mapping=mapping).values("cluster_id")
    clusters = checked_clusters_for(actor).filter(id__in=reached)
    return [cluster.name for cluster in clusters if not posture_of(cluster).facts.reloaders]
