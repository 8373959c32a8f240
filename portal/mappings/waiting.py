"""Marks the deliveries that wait for their wave, and those that need not wait for a freeze."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import F, QuerySet

from portal.fleet.wakeups import request_pass_over
from portal.mappings import ledger
from portal.mappings.models import Delivery
from portal.mappings.records import STATE_FIELDS
from portal.mappings.states import State
from portal.policy.freezes import Window
from portal.records import update_rows


def pass_freeze(deliveries: QuerySet[Delivery]) -> None:
    """For what was released before a freeze began, and had not been written by then."""
    unfinished = deliveries.filter(ended_at=None, passes_freeze=False, waits=False)
    caught = unfinished.filter(state__in=[State.PENDING, State.REMOVING, State.BLOCKED])
    request_pass_over(list(caught.values_list("cluster_id", "namespace", "name")))
    caught.update(passes_freeze=True, version=F("version") + 1)


def make_wait(
    deliveries: QuerySet[Delivery], clusters: Mapping[UUID, Window | None], now: datetime
) -> None:
    """Each cluster comes with its freeze. A delivery that is not synced keeps its state."""
    unmarked = deliveries.filter(cluster_id__in=clusters, ended_at=None, removal=None, waits=False)
    rows = list(unmarked.defer("spec"))
    synced = [delivery for delivery in rows if delivery.state == State.SYNCED]
    for delivery in rows:
        delivery.waits, delivery.version = True, delivery.version + 1
    for delivery in synced:
        verdict = delivery.while_waiting(clusters[delivery.cluster_id])
        delivery.state, delivery.cause, delivery.detail = verdict
        delivery.state_since = now
    update_rows(rows, ["waits", "version", *STATE_FIELDS])
    ledger.note_transitions(synced)
    request_pass_over((d.cluster_id, d.namespace, d.name) for d in rows)
