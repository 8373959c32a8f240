"""Reads from a cluster what decisions need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from syncapp.kube.client import KubeClient
from syncapp.kube.events import ClassifiedEvent, read_events
from syncapp.kube.external_secrets import ExternalSecrets
from syncapp.kube.observed import ObservedObject


@dataclass(frozen=True)
class Observation:
    """What a pass has read from the cluster."""

    api_version: str
    identity: str
    time: datetime
    objects: Sequence[ObservedObject] = ()
    forbidden: Collection[str] = ()
    eso_events: dict[str, list[ClassifiedEvent]] | None = None
    readable: list[str] = field(default_factory=list)  # Namespaces; none means the whole cluster.


async def observe(kube: KubeClient, version: str, namespaces: list[str]) -> Observation:
    identity = await kube.identity()
    cluster_time = kube.server_time
    if not version:
        return Observation(version, identity, cluster_time)
    objects, forbidden = await ExternalSecrets(kube, version).list_all(namespaces)
    to_explain = {
        seen.uid
        for seen in objects
        if seen.installation
        and (seen.status.ready is False or seen.deletion_policy != "Retain" or seen.immutable)
    }
    readable = [name for name in namespaces if name not in forbidden]
    eso_events = await read_events(kube, readable, to_explain) if to_explain else {}
    return Observation(version, identity, cluster_time, objects, forbidden, eso_events, readable)
