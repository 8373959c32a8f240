"""Updates a delivery's history, exposures and counts."""

from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import Count

from portal.mappings import contents
from portal.mappings.models import Delivery, Tally, Transition
from portal.mappings.records import DeliveryRecord


def note_transitions(deliveries: Collection[Delivery | DeliveryRecord]) -> None:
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


def close_exposures(secret_stays: Mapping[Delivery, bool], time: datetime) -> None:
    """Close all rows of ended deliveries, each given with whether its Secret outlives it."""
    contents.note_ended(secret_stays, time)
