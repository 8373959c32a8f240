"""Reads from a cluster what decisions need."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from portal.mappings.records import DeliveryRecord
from syncapp.kube.client import CONNECTIONS, Item, KubeClient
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
    to_explain = {seen.uid for seen in objects if _needs_events(seen)}
    readable = [name for name in namespaces if name not in forbidden]
    eso_events = await read_events(kube, readable, to_explain) if to_explain else {}
    return Observation(version, identity, cluster_time, objects, forbidden, eso_events, readable)


def _needs_events(seen: ObservedObject) -> bool:
    is_unclear = seen.status.ready is False or seen.deletion_policy != "Retain" or seen.immutable
    return bool(seen.installation) and is_unclear


async def observe_some(
    kube: KubeClient,
    version: str,
    installation: str,
    names: Collection[tuple[str, str]],
    deliveries: Collection[DeliveryRecord],
) -> Observation:
    """Read the named objects and, where a Secret may be in dispute, those of anybody else."""
    api = ExternalSecrets(kube, version)
    found = await _all(api.find(*name) for name in names)
    objects = {(seen.namespace, seen.name): seen for seen in found if seen}
    disputed = {d.namespace for d in deliveries if not _owns(objects.get((d.namespace, d.name)), d)}
    for others in await _all(api.list_others(namespace, installation) for namespace in disputed):
        objects = {(seen.namespace, seen.name): seen for seen in others} | objects
    unclear = [objects[name] for name in names if name in objects and _needs_events(objects[name])]
    events = await _all(read_events(kube, [seen.namespace], [seen.uid]) for seen in unclear)
    by_uid = {uid: about for some in events for uid, about in (some or {}).items()}
    readable = sorted({namespace for namespace, _ in names})
    eso_events = None if None in events else by_uid
    return Observation(version, "", kube.server_time, [*objects.values()], (), eso_events, readable)


def _owns(seen: ObservedObject | None, delivery: DeliveryRecord) -> bool:
    """Such an object takes no Secret by a write, and ESO keeps other writers off the one it has."""
    is_own = seen is not None and (seen.uid, seen.secret_name) == (
        delivery.uid,
        delivery.secret_name,
    )
    return is_own and seen is not None and seen.creation_policy == "Owner"


async def _all(calls: Iterable[Awaitable[Item]]) -> list[Item]:
    """No more at once than there are connections, since a call's deadline runs while it queues."""
    answers: list[Item] = []
    remaining = iter(calls)
    while batch := list(islice(remaining, CONNECTIONS)):
        for answer in await asyncio.gather(*batch, return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            answers.append(answer)
    return answers
