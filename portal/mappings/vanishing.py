"""What a deleted namespace takes with it. Nothing here touches a cluster."""

from collections.abc import Collection

from portal import clock
from portal.actors import WORKER
from portal.audit import log
from portal.fleet.models import Cluster
from portal.mappings import contents, ledger
from portal.mappings.models import Fate, SecretContent
from portal.mappings.operations import where
from portal.mappings.records import STATE_FIELDS
from portal.mappings.states import Cause, State
from portal.records import update_rows

_DELETED = "Its namespace was deleted, and the Secret with it."
_ELSEWHERE = "The address leads to another cluster now. The Secret may remain in the former one."


def end_with_namespaces(cluster: Cluster, names: Collection[str], *, is_certain: bool) -> None:
    """Finish the removals in these namespaces, and strike out the copies that were kept there."""
    leaving = cluster.deliveries.open().filter(namespace__in=names).exclude(removal=None)
    deliveries = list(leaving.prefetch_related("removal", "mapping__tenant"))
    now, finding = clock.now(), _DELETED if is_certain else _ELSEWHERE
    for delivery in deliveries:
        delivery.state, delivery.cause, delivery.detail = State.REMOVED, Cause.NONE, finding
        delivery.state_since = delivery.ended_at = now
        delivery.version += 1
    update_rows(deliveries, [*STATE_FIELDS, "version"])
    ledger.note_transitions(deliveries)
    ledger.close_exposures(dict.fromkeys(deliveries, True), now)
    detail = {"secret": "remove", "secret_stays": not is_certain, "finding": finding}
    events = [
        log.Entry(
            "delivery.remove",
            d.mapping.ref,
            detail=where(d, cluster) | detail,
            change_id=d.change_id,
        )
        for d in deliveries
    ]
    if is_certain:
        here = SecretContent.objects.filter(cluster=cluster, namespace__in=names)
        copies = list(here.filter(retained_copy=True))
        for row in copies:
            contents.close(row, Fate.DELETED, now)
        update_rows(copies, contents.ENDING_FIELDS)
        # Or a later delivery of the name would guard Secrets that are no longer there.
        cluster.deliveries.filter(namespace__in=names).exclude(ended_at=None).update(
            owned_secrets=[]
        )
    if events:
        log.record_all(WORKER, events)
