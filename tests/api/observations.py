"""Stores what a worker would have seen in a cluster."""

from django.utils import timezone

from portal.fleet.models import Cluster, ClusterStatus
from portal.mappings import ledger
from portal.mappings.models import Delivery, HeldObject


def held_object(name, cluster="dev-1"):
    return HeldObject.objects.create(
        cluster=Cluster.objects.get(name=cluster),
        namespace="payments",
        name=name,
        uid=f"uid-of-{name}",
        secret_name=name,
        creation_policy="Owner",
        revision=1,
    )


def observe_cluster(name="dev-1", **seen):
    ClusterStatus.objects.filter(cluster__name=name).update(observed_at=timezone.now(), **seen)


def observe_deliveries(state, cause="", *, of=None, **seen):
    """Set every open delivery, or those of one mapping."""
    deliveries = Delivery.objects.open().filter(**({"mapping__name": of} if of else {}))
    deliveries.update(state=state, cause=cause, state_since=timezone.now(), **seen)
    ledger.note_transitions(list(deliveries))
