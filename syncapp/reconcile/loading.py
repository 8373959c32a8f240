"""What a pass reads from the database, in a constant number of queries."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from portal import clock
from portal.audit import log
from portal.fleet.models import Backend, Cluster, ClusterStatus, Installation
from portal.fleet.profiles import reserved_namespaces
from portal.manifests.grants import Reach
from portal.manifests.keys import Place
from portal.manifests.platform import ClusterSpec
from portal.mappings.models import Delivery, HeldObject, Removal
from portal.posture.encryption import lacks_required_encryption
from portal.records import batches
from portal.tenants.models import Tenant
from syncapp.kube.addresses import Address, address_of
from syncapp.kube.client import ClusterError
from syncapp.kube.events import Clue
from syncapp.kube.seen import Seen
from syncapp.reconcile.leases import Lease, LeaseLost
from syncapp.reconcile.outcomes import trusted_retry
from syncapp.reconcile.situation import Situation


@dataclass(frozen=True)
class Observation:
    """What a pass has read from the cluster."""

    api_version: str
    identity: str
    time: datetime
    objects: Sequence[Seen] = ()
    forbidden: Collection[str] = ()
    clues: dict[str, list[Clue]] | None = None
    readable: list[str] = field(default_factory=list)  # Namespaces; none means the whole cluster.


@dataclass(frozen=True)
class Work:
    cluster: Cluster
    requests: int
    situation: Situation
    held_objects: list[HeldObject]
    of_former_tenants: Collection[int] = ()  # Removals whose tenant's name is another's now.


class ClusterEdited(Exception):
    """What was read may be another server's, or another scope's. The pass starts again."""


def load_address(lease: Lease) -> Address:
    cluster = Cluster.objects.select_related("credential").get(id=lease.cluster_id)
    if cluster.credential is None:
        raise LeaseLost
    return address_of(cluster)


def load_work(lease: Lease, address: Address, observation: Observation) -> Work:
    # The count is read first: a commit during the reads below then causes another pass.
    status = lease.row.select_related("cluster").first()
    if status is None:
        raise LeaseLost
    cluster = status.cluster
    if cluster.revision != address.revision:
        raise ClusterEdited
    rows = Delivery.objects.open().filter(cluster=cluster).order_by("id")
    deliveries = list(rows)
    _attach_removals(deliveries)
    # An upgrade may have added the field that was refused.
    is_upgraded = observation.api_version != status.api_version
    for delivery in deliveries:
        delivery.retry_at = (
            None if is_upgraded else trusted_retry(delivery.retry_at, delivery.cause)
        )
    tenants = Tenant.objects.in_bulk({delivery.tenant_id for delivery in deliveries})
    held_objects = list(cluster.held_objects.select_related("removal"))
    installation, spec = Installation.objects.get(), cluster.parsed.spec

    is_duplicate = _is_duplicate(status, observation, deliveries, str(installation.id))
    if is_duplicate and not cluster.is_draining:
        raise ClusterError("duplicate-cluster")
    situation = Situation(
        installation=str(installation.id),
        deliveries=deliveries,
        # A duplicate that is being removed must not touch what the first registration wrote.
        objects=[] if is_duplicate else observation.objects,
        api_version="" if is_duplicate else observation.api_version,
        clues=observation.clues,
        now=clock.now(),
        cluster_time=observation.time,
        tenant_names={tenant.id: tenant.name for tenant in tenants.values()},
        namespaces=frozenset(spec.namespaces),
        forbidden=frozenset(observation.forbidden),
        ungranted=set(_ungranted(deliveries, cluster.name, spec, tenants)),
        paused_tenants={tenant.id for tenant in tenants.values() if tenant.paused},
        paused=installation.paused or cluster.paused,
        unencrypted=lacks_required_encryption(cluster),
        repairs_drift=spec.drift == "repair",
        doomed={held.uid for held in held_objects if held.removal_id},
    )
    of_former_tenants = {
        d.id
        for d in deliveries
        if d.removal and (since := tenants[d.tenant_id].since) and d.removal.created_at < since
    }
    return Work(cluster, status.requests, situation, held_objects, of_former_tenants)


def _attach_removals(deliveries: list[Delivery]) -> None:
    removals = Removal.objects.in_bulk({d.removal_id for d in deliveries if d.removal_id})
    for delivery in deliveries:
        if delivery.removal_id:
            delivery.removal = removals[delivery.removal_id]


def _ungranted(
    deliveries: Collection[Delivery], cluster: str, spec: ClusterSpec, tenants: dict[UUID, Tenant]
) -> Iterator[int]:
    """Check the grants as they are now, whatever was true when the delivery was committed."""
    backends = Backend.objects.in_bulk({delivery.backend_id for delivery in deliveries})
    reserved = reserved_namespaces()
    for delivery in deliveries:
        tenant, backend = tenants[delivery.tenant_id], backends[delivery.backend_id]
        place = Place(spec.environment, cluster, delivery.namespace)
        settings = backend.parsed.spec
        managed = settings.is_managed_in(spec.environment)
        reach = Reach(
            tenant.parsed.spec,
            backend.name,
            settings.provider,
            place,
            managed=managed,
            reserved=reserved,
        )
        if tenant.removed_at or not reach.permits(delivery.keys):
            yield delivery.id


def _is_duplicate(
    status: ClusterStatus, observation: Observation, deliveries: list[Delivery], installation: str
) -> bool:
    """Tell whether another registration, under another address, is this same cluster."""
    if observation.identity and observation.identity != status.identity:
        with log.writing():
            others = ClusterStatus.objects.filter(cluster__credential__isnull=False)
            if others.filter(identity=observation.identity).exists():
                return True
            ClusterStatus.objects.filter(pk=status.pk).update(identity=observation.identity)
    # A token that may not read kube-system gives no identity, but the objects still tell.
    known = {delivery.uid for delivery in deliveries}
    unknown = (
        s.uid for s in observation.objects if s.installation == installation and s.uid not in known
    )
    elsewhere = Delivery.objects.open().filter(cluster__created_at__lt=status.cluster.created_at)
    return any(elsewhere.filter(uid__in=uids).exists() for uids in batches(unknown))
