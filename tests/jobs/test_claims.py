from datetime import timedelta

import pytest
from django.utils import timezone

from portal.jobs.models import Job
from portal.jobs.queue import request_job
from syncapp.tasks import claims
from syncapp.tasks.job_kind import JobKind
from syncapp.tasks.running_jobs import run_job

pytestmark = pytest.mark.django_db


def take(room=10):
    return claims.claim_due({"work": room})


def test_a_job_has_one_worker_until_its_lease_expires():
    request_job("work", "a")
    (first,) = take()
    assert take() == []

    claims.extend([first], by=timedelta())
    (second,) = take()
    first.finish(None)
    assert Job.objects.get(kind="work").lease == second.token


def test_a_request_during_a_run_causes_another():
    request_job("work")
    (claim,) = take()
    request_job("work")
    claim.finish(None)

    (again,) = take()
    again.finish(None)
    assert not Job.objects.filter(kind="work").exists()


def test_recurring_subjects_get_one_job_each_and_no_more_run_than_there_is_room_for():
    duty = JobKind("work", lambda _: timedelta(hours=1), lambda: ["a", "b", "c"])
    for expected in (2, 1, 0):
        claims.add_missing(duty)
        taken = take(room=2)
        assert len(taken) == expected
        for claim in taken:
            run_job(duty, claim)


def test_a_failure_is_tried_again_later_and_its_text_is_not_logged(caplog):
    def fail(subject):
        raise ValueError(subject.upper())

    request_job("work", "quoted")
    run_job(JobKind("work", fail), take()[0])

    job = Job.objects.get(kind="work")
    assert (job.failures, job.lease) == (1, None)
    assert job.due_at > timezone.now()
    assert "ValueError" in caplog.text
    assert "QUOTED" not in caplog.text
