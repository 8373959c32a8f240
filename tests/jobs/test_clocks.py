"""What a process with a clock an hour ahead leaves behind holds nothing up, and proves nothing."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.utils import timezone

from portal import clock
from portal.audit import log
from portal.audit.models import FailureCount
from portal.evidence.checkpointing import verify_log
from portal.evidence.models import Verification
from portal.fleet.models import ClusterStatus
from portal.jobs import heartbeats
from portal.jobs.models import Heartbeat
from portal.jobs.queue import request_job
from portal.mappings.queries import deliveries_for
from portal.operations.doctor import examine
from portal.posture.models import Posture
from syncapp.kube.client import ClusterError
from syncapp.reconcile import leases
from syncapp.tasks import claims
from tests.support.documents import mapping
from tests.support.fixtures_portal import SYSTEM
from tests.web.scene import observe

HOUR = timedelta(hours=1)
pytestmark = pytest.mark.usefixtures("portal")


@contextmanager
def an_hour_ahead():
    real = timezone.now
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timezone, "now", lambda: real() + HOUR)
        yield


def take():
    return claims.claim_due({"work": 1})


def clock_finding():
    return next(finding for finding in examine() if finding.name == "clock")


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda lease: lease.release(0, timedelta(seconds=30)), id="released"),
        pytest.param(lambda lease: lease.fail(ClusterError("timeout")), id="failed"),
        pytest.param(lambda lease: None, id="killed"),
    ],
)
def test_passes_run_at_once_and_then_keep_their_schedule(end):
    ClusterStatus.objects.update(requests=0)
    with an_hour_ahead():
        for lease in leases.claim_due():
            end(lease)

    taken = leases.claim_due()
    assert len(taken) == ClusterStatus.objects.count()
    assert leases.claim_due() == []

    for lease in taken:
        lease.fail(ClusterError("throttled", retry_after=60))
    assert leases.claim_due() == []
    assert leases.next_due() <= timezone.now() + timedelta(seconds=60)


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda claim: claim.finish(timedelta(days=1)), id="finished"),
        pytest.param(lambda claim: claim.fail(), id="failed"),
        pytest.param(lambda claim: None, id="killed"),
    ],
)
def test_jobs_run_at_once_and_then_keep_their_schedule(end):
    request_job("work")
    with an_hour_ahead():
        end(*take())

    (claim,) = take()
    assert take() == []
    claim.finish(timedelta(days=1))
    assert take() == []

    with an_hour_ahead():
        request_job("work")
    assert len(take()) == 1


def test_nothing_is_green_on_an_observation_from_the_future(portal):
    portal.commit(mapping())
    observe("synced")
    with an_hour_ahead():
        verify_log()
        ClusterStatus.objects.update(observed_at=clock.now(), known_since=clock.now())
        posture = Posture(checked_at=clock.now())

    assert {delivery.shown_state for delivery in deliveries_for(SYSTEM)} == {"unreachable"}
    assert {status.health for status in ClusterStatus.objects.all()} == {"unreachable"}
    assert (Verification.objects.get().state, posture.is_current) == ("stale", False)


def test_the_doctor_tells_of_future_work_until_it_is_done_again():
    request_job("work")
    with an_hour_ahead():
        take()[0].finish(HOUR)
        log.record(SYSTEM, log.Entry("test.event"))
    finding = clock_finding()
    assert (finding.is_well, "in the future" in finding.text) == (False, True)

    take()[0].finish(HOUR)
    finding = clock_finding()
    assert (finding.is_well, "1 audit event ahead" in finding.text) == (True, True)


def test_a_heartbeat_from_the_future_is_no_sign_of_life():
    ahead = timezone.now() + HOUR
    Heartbeat.objects.create(worker="fast:1", seen_at=ahead, own_time=ahead)
    assert not heartbeats.live_workers()
    assert "The worker fast:1 is 3," in clock_finding().text

    heartbeats.beat()
    assert clock_finding().is_well


def test_a_count_of_failures_from_the_future_is_recorded_now():
    FailureCount.objects.create(since=timezone.now() + HOUR, action="user.sign-in", repeats=3)
    log.summarise_failures()
    assert not FailureCount.objects.exists()


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no clock of its own")
def test_a_fast_machine_writes_the_databases_time(monkeypatch, django_assert_num_queries):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + HOUR.total_seconds())
    with an_hour_ahead():
        with django_assert_num_queries(0):
            clock.now()
        recorded = log.record(SYSTEM, log.Entry("test.event")).time
        leases.claim_due()

    soon = datetime.now(UTC) + HOUR / 2
    assert soon - HOUR < recorded < soon
    assert not ClusterStatus.objects.filter(lease_expires_at__gt=soon)
