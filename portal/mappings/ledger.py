"""The books that follow a delivery: its history of states, the tallies and the exposures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import Count

from portal.manifests.specs import creation_policy
from portal.mappings.models import Delivery, Exposure, Tally, Transition
from portal.records import Authority, batches, update_rows

STATE_FIELDS = ("state", "cause", "detail", "state_since", "attempts", "retry_at", "ended_at")


def note_transitions(deliveries: Collection[Delivery]) -> None:
    """Call once the deliveries' new states are saved."""
    Transition.objects.bulk_create(
        (
            Transition(
                delivery_id=delivery.id,
                time=delivery.state_since,
                revision=delivery.revision,
                state=delivery.state,
                cause=delivery.cause,
                detail=delivery.detail,
            )
            for delivery in deliveries
        ),
        batch_size=1000,
    )
    _recount({delivery.cluster_id for delivery in deliveries})


def _recount(cluster_ids: Collection[UUID]) -> None:
    if cluster_ids:
        deliveries = Delivery.objects.open().filter(cluster_id__in=cluster_ids)
        rows = deliveries.values("cluster_id", "tenant_id", "state", "cause").annotate(
            count=Count("*")
        )
        Tally.objects.filter(cluster_id__in=cluster_ids).delete()
        Tally.objects.bulk_create(Tally(**row) for row in rows)


def _open_exposures(deliveries: Iterable[Delivery]) -> Iterator[tuple[Delivery, list[Exposure]]]:
    by_id = {delivery.id: delivery for delivery in deliveries}
    exposures = defaultdict(list)
    for ids in batches(by_id):
        for exposure in Exposure.objects.current().filter(delivery_id__in=ids):
            exposures[exposure.delivery_id].append(exposure)
    return ((delivery, exposures[delivery_id]) for delivery_id, delivery in by_id.items())


def authorise_exposures(deliveries: Iterable[Delivery], authority: Authority) -> None:
    """Open a row for each new key. A dropped key's row stays open until the Secret has changed."""
    opened: list[Exposure] = []
    changed: list[Exposure] = []
    for delivery, exposures in _open_exposures(deliveries):
        shared = {
            "backend_id": delivery.backend_id,
            "key_space": delivery.key_space,
            "secret_name": delivery.secret_name,
        }
        missing = set(delivery.keys)
        for exposure in exposures:
            same_ends = all(getattr(exposure, name) == value for name, value in shared.items())
            stays = same_ends and exposure.key in missing
            if stays:
                missing.remove(exposure.key)
            if stays != (exposure.ended_by is None):
                exposure.ended_by = None if stays else authority.id
                changed.append(exposure)
        opened += (
            Exposure(delivery_id=delivery.id, key=key, **shared).opened(authority)
            for key in sorted(missing)
        )
    update_rows(changed, ["ended_by"])
    Exposure.objects.bulk_create(opened, batch_size=1000)


def close_dropped_exposures(former_policies: Mapping[Delivery, str], time: datetime) -> None:
    """Close what newly synced deliveries have dropped. Each comes with its policy until now."""
    by_id = {delivery.id: delivery for delivery in former_policies}
    for ids in batches(by_id):
        dropped = Exposure.objects.current().filter(delivery_id__in=ids).exclude(ended_by=None)
        for exposure in (closed := list(dropped)):
            delivery = by_id[exposure.delivery_id]
            policy = creation_policy(delivery.spec)
            if exposure.secret_name == delivery.secret_name:
                exposure.retained_copy = policy not in ("Owner", "Orphan")  # The others only add.
            else:
                exposure.retained_copy = bool({policy, former_policies[delivery]} - {"Owner", ""})
            exposure.valid_to = time
        update_rows(closed, ["valid_to", "retained_copy"])


def close_exposures(secret_stays: Mapping[Delivery, bool], time: datetime) -> None:
    """Close all rows of ended deliveries, each given with whether its Secret outlives it."""
    closed = []
    for delivery, exposures in _open_exposures(secret_stays):
        for exposure in exposures:
            exposure.valid_to, exposure.retained_copy = time, secret_stays[delivery]
            exposure.ended_by = exposure.ended_by or delivery.change_id
            closed.append(exposure)
    update_rows(closed, ["valid_to", "retained_copy", "ended_by"])
