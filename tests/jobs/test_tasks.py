"""Which tasks are sent, to which queue, and what ends one that hangs."""

import json
import threading
from base64 import b64decode
from datetime import timedelta
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync, sync_to_async

from portal.broker import DEFAULT_QUEUE, PASS, QUEUES, celery_app
from portal.fleet.models import Cluster
from portal.jobs import heartbeats
from portal.jobs.models import Job
from portal.jobs.queue import request_job
from portal.operations.doctor import examine
from syncapp.tasks import claims, running_jobs
from syncapp.tasks.job_kind import JobKind
from syncapp.tasks.jobs import JOB_KINDS
from syncapp.tasks.schedule import sweep
from tests.support import documents


@pytest.fixture
def sent():
    """Take the queue, task and subject of each message from the broker's folder."""

    def take():
        found = []
        for file in Path(celery_app().conf.broker_transport_options["data_folder_out"]).glob(
            "*.msg"
        ):
            message = json.loads(file.read_text())
            [subject] = json.loads(b64decode(message["body"]))[0]
            found.append((file.suffixes[-2][1:], message["headers"]["task"], subject))
            file.unlink()
        return sorted(found)

    take()
    return take


def test_every_routed_kind_exists():
    routed = {kind for kinds in QUEUES.values() for kind in kinds}
    assert routed <= {PASS, *(job_kind.kind for job_kind in JOB_KINDS)}


def test_a_commit_sends_the_pass_of_each_cluster_that_it_concerns(
    portal, sent, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        portal.commit(documents.mapping())

    assert sent() == [("clusters", "syncapp.pass", str(Cluster.objects.get(name="dev-1").id))]


def test_a_sweep_sends_what_has_become_due_and_only_once(db, sent):
    request_job("send-mail")
    due = sweep(set())
    assert sent() == [("notifications", "syncapp.send-mail", "")]

    request_job("evidence-pack", "7")
    sweep(due)
    assert sent() == [(DEFAULT_QUEUE, "syncapp.evidence-pack", "7")]


def test_a_repeated_task_claims_nothing(db):
    request_job("work", "a")

    assert claims.claim_if_due("work", "a")
    assert claims.claim_if_due("work", "a") is None
    assert claims.claim_if_due("work", "never requested") is None


def test_a_job_that_hangs_loses_its_lease_at_its_deadline(db, monkeypatch, caplog):
    released = threading.Event()
    hanging = JobKind("work", lambda _: released.wait(), deadline=timedelta(seconds=0.05))
    # In the test's own thread and transaction.
    monkeypatch.setattr(running_jobs, "bookkeeping", lambda f, *a: sync_to_async(f)(*a))
    monkeypatch.setattr(running_jobs, "run_job", lambda job_kind, claim: job_kind.run(""))
    request_job("work")

    async_to_sync(running_jobs.supervise)(hanging, claims.claim_if_due("work", ""))

    released.set()
    assert Job.objects.values_list("lease", "failures").get(kind="work") == (None, 1)
    assert "did not end within" in caplog.text


def test_the_doctor_names_a_queue_that_no_worker_takes(db):
    def workers():
        return next(finding for finding in examine() if finding.name == "workers")

    heartbeats.beat(["clusters", DEFAULT_QUEUE])
    assert (workers().is_well, "--queues backends,notifications" in workers().text) == (False, True)
    heartbeats.beat()
    assert workers().is_well
