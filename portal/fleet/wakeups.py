from collections.abc import Collection
from uuid import UUID

from django.db import transaction
from django.db.models import F, Value
from django.db.models.functions import Least

from portal import clock
from portal.broker import PASS, enqueue
from portal.fleet.models import ClusterStatus


def request_pass(cluster_ids: Collection[UUID]) -> None:
    """Make the clusters due in this transaction, and send their tasks once it commits."""
    if cluster_ids:
        statuses = ClusterStatus.objects.filter(cluster_id__in=cluster_ids)
        # One that is overdue keeps its place in a busy worker's queue.
        statuses.update(due_at=Least("due_at", Value(clock.now())), requests=F("requests") + 1)
        transaction.on_commit(lambda: enqueue(PASS, cluster_ids))
