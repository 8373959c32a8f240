from datetime import timedelta
from uuid import uuid4

from django.utils import timezone

from portal.fleet.models import Cluster, ClusterStatus
from syncapp.reconcile import leases
from syncapp.tasks.workload import FEW_DELIVERIES, MOST_DELIVERIES, PATIENCE, Workload
from tests.support import documents

HALF = MOST_DELIVERIES // 2


def test_a_full_worker_takes_only_small_clusters_until_a_pass_ends():
    workload, first = Workload(), uuid4()
    workload.add(first, HALF).note_answer()
    assert workload.has_room_for(uuid4(), 5 * MOST_DELIVERIES)
    workload.add(uuid4(), HALF).note_answer()

    assert not workload.has_room_for(uuid4(), FEW_DELIVERIES + 1)
    assert workload.has_room_for(uuid4(), FEW_DELIVERIES)
    workload.remove(first)
    assert workload.has_room_for(uuid4(), HALF)


def test_a_silent_cluster_soon_stops_taking_room():
    workload = Workload()
    share = workload.add(uuid4(), MOST_DELIVERIES)
    share.started += 3600
    assert not workload.has_room_for(uuid4(), HALF)
    share.started -= 3600 + PATIENCE
    assert workload.has_room_for(uuid4(), HALF)
    share.note_answer()
    assert not workload.has_room_for(uuid4(), HALF)


def test_a_worker_never_runs_two_passes_over_one_cluster():
    workload, cluster = Workload(), uuid4()
    workload.add(cluster, 1)
    assert not workload.has_room_for(cluster, 1)


def test_due_clusters_come_with_their_size_and_a_commit_costs_none_its_turn(portal):
    names = dict(Cluster.objects.values_list("id", "name"))
    for minutes, name in enumerate(("prod-us-1", "prod-eu-1", "dev-1"), start=1):
        status = ClusterStatus.objects.filter(cluster__name=name)
        status.update(due_at=timezone.now() - timedelta(minutes=minutes))

    portal.commit(documents.mapping("a"), documents.mapping("b"))

    due = [(names[cluster], size) for cluster, size in leases.due_clusters().items()]
    assert due == [("dev-1", 2), ("prod-eu-1", 0), ("prod-us-1", 0)]
    assert len(leases.claim_due()) == 3
    assert leases.due_clusters() == {}
