"""Updates a delivery's history, exposures and counts."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import Max

from portal.mappings import contents
from portal.mappings.models import Delivery, Tally, Transition
from portal.mappings.records import DeliveryRecord
from portal.records import batches, update_rows


def note_transitions(deliveries: Collection[Delivery | DeliveryRecord]) -> None:
    """Call once the deliveries' new states are saved."""
    _move_tallies(deliveries)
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


def _move_tallies(deliveries: Collection[Delivery | DeliveryRecord]) -> None:
    """Each is counted under its last transition, until it has ended."""
    by_id, moves = {d.id: d for d in deliveries}, Counter[tuple[UUID, UUID, str, str]]()
    for ids in batches(by_id):
        history = Transition.objects.filter(delivery_id__in=ids).values("delivery_id")
        last = Transition.objects.filter(id__in=history.annotate(last=Max("id")).values("last"))
        for key, state, cause in last.values_list("delivery_id", "state", "cause"):
            moves[by_id[key].cluster_id, by_id[key].tenant_id, state, cause] -= 1
    moves.update(
        (d.cluster_id, d.tenant_id, d.state, d.cause) for d in deliveries if not d.ended_at
    )
    clusters, tenants = ({key[part] for key, by in moves.items() if by} for part in (0, 1))
    moved = []
    for tally in Tally.objects.filter(cluster_id__in=clusters, tenant_id__in=tenants):
        if by := moves.pop((tally.cluster_id, tally.tenant_id, tally.state, tally.cause), 0):
            tally.count += by
            moved.append(tally)
    update_rows([tally for tally in moved if tally.count > 0], ["count"])
    for ids in batches(tally.id for tally in moved if tally.count <= 0):
        Tally.objects.filter(id__in=ids).delete()
    Tally.objects.bulk_create(
        Tally(cluster_id=cluster_id, tenant_id=tenant_id, state=state, cause=cause, count=count)
        for (cluster_id, tenant_id, state, cause), count in (+moves).items()
    )


def close_exposures(secret_stays: Mapping[Delivery, bool], time: datetime) -> None:
    """Close all rows of ended deliveries, each given with whether its Secret outlives it."""
    contents.note_ended(secret_stays, time)
