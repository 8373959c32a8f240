"""What a pass reads from the database, in a constant number of queries."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings

from portal import clock
from portal.audit import log
from portal.documents.places import Place
from portal.documents.platform import ClusterSpec
from portal.fleet.models import Backend, Cluster, ClusterStatus, Installation
from portal.fleet.profiles import reserved_namespaces
from portal.mappings.models import Delivery, HeldObject, Removal
from portal.mappings.records import DeliveryRecord, RemovalRecord
from portal.mappings.states import Cause
from portal.policy.grants import Reach
from portal.posture.encryption import lacks_required_encryption
from portal.records import batches
from portal.tenants.models import Tenant
from syncapp.engine.external_secrets.outcomes import REJECTED_REST
from syncapp.engine.observing import Observation
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.kube.addresses import Address, address_of
from syncapp.kube.client import ClusterError
from syncapp.reconcile.leases import Lease, LeaseLost

_COLUMNS = [field.name for field in fields(DeliveryRecord) if field.name != "removal"]


@dataclass(frozen=True)
class Work:
    cluster: Cluster
    requests: int
    snapshot: ClusterSnapshot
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
    deliveries = [DeliveryRecord(**row) for row in rows.values(*_COLUMNS)]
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
    snapshot = ClusterSnapshot(
        installation=str(installation.id),
        deliveries=deliveries,
        # A duplicate that is being removed must not touch what the first registration wrote.
        objects=[] if is_duplicate else observation.objects,
        api_version="" if is_duplicate else observation.api_version,
        eso_events=observation.eso_events,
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
        draining=cluster.is_draining,
        interval=settings.SYNC_INTERVAL,
        doomed={held.uid for held in held_objects if held.removal_id},
    )
    of_former_tenants = {
        d.id
        for d in deliveries
        if d.removal and (since := tenants[d.tenant_id].since) and d.removal.created_at < since
    }
    return Work(cluster, status.requests, snapshot, held_objects, of_former_tenants)


def _attach_removals(deliveries: list[DeliveryRecord]) -> None:
    rows = Removal.objects.in_bulk({d.removal_id for d in deliveries if d.removal_id})
    removals = {
        key: RemovalRecord(
            row.change_id, row.created_at, row.secret, row.keeps_secret, row.releases
        )
        for key, row in rows.items()
    }
    for delivery in deliveries:
        if delivery.removal_id:
            delivery.removal = removals[delivery.removal_id]


def _ungranted(
    deliveries: Collection[DeliveryRecord],
    cluster: str,
    spec: ClusterSpec,
    tenants: dict[UUID, Tenant],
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
    status: ClusterStatus,
    observation: Observation,
    deliveries: list[DeliveryRecord],
    installation: str,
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


def trusted_retry(retry_at: datetime | None, cause: str) -> datetime | None:
    """Drop a back-off that only a worker with a fast clock can have set."""
    longest = timedelta(seconds=2 * settings.SYNC_INTERVAL)
    longest = max(longest, REJECTED_REST) if cause == Cause.REJECTED else longest
    return None if retry_at and clock.is_ahead(retry_at, by=longest) else retry_at
