"""Workers share the watches, and a watch vouches only for what it has heard."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from portal.fleet.models import Cluster, ClusterStatus, Watch
from portal.jobs.models import Heartbeat
from syncapp.watching import leases
from tests.support import documents


@pytest.fixture
def fleet(portal):
    portal.apply("admin", *(documents.cluster(f"more-{n}") for n in range(7)))
    ClusterStatus.objects.update(api_version="v1")


def workers(count):
    Heartbeat.objects.all().delete()
    for number in range(count):
        now = timezone.now()
        Heartbeat.objects.create(worker=str(number), seen_at=now, own_time=now, queues=["clusters"])
    return [uuid4() for _ in range(count)]


def test_a_new_worker_gets_its_share_and_a_dead_ones_is_taken_over(fleet):
    [first] = workers(1)
    own = leases.keep(first, {})
    assert len(own) == 10

    _, second = workers(2)
    leases.keep(first, own)
    own, others = leases.keep(first, own), leases.keep(second, {})
    assert (len(own), len(others), own.keys() & others.keys()) == (5, 5, set())

    Watch.objects.filter(holder=second).update(expires_at=timezone.now(), is_live=True)
    assert not Watch.objects.live().exists()
    workers(1)
    assert len(leases.keep(first, own)) == 10


def test_an_edit_or_another_api_version_ends_a_watch(fleet, portal):
    [holder] = workers(1)
    before = leases.keep(holder, {})
    portal.apply("admin", documents.cluster("more-0", namespaces=["payments"]))
    ClusterStatus.objects.filter(cluster__name="more-1").update(api_version="v1beta1")
    ClusterStatus.objects.filter(cluster__name="more-2").update(api_version="")

    after = leases.keep(holder, before)

    ended = [key for key in before if after.get(key) != before[key]]
    names = Cluster.objects.filter(id__in=ended).order_by("name").values_list("name", flat=True)
    assert list(names) == ["more-0", "more-1", "more-2"]
    assert after[Cluster.objects.get(name="more-0").id].namespaces == ("payments",)


@pytest.mark.parametrize(
    ("heard", "waiting", "error", "health"),
    [
        (5, -60, "", "reachable"),
        (200, -60, "", "unreachable"),  # The socket is open, and silent.
        (5, 200, "", "unreachable"),  # Nobody has acted on its news.
        (5, -60, "timeout", "unreachable"),
    ],
)
def test_green_rests_on_the_last_byte(portal, heard, waiting, error, health):
    def ago(seconds):
        return timezone.now() - timedelta(seconds=seconds)

    status = ClusterStatus.objects.filter(cluster__name="dev-1")
    status.update(observed_at=ago(900), known_since=ago(900), due_at=ago(waiting), error=error)

    leases.vouch({status.get().pk: ago(heard)})

    assert status.get().health == health
