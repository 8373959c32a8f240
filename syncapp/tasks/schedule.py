"""Beat's schedule is the database: each second it sends a task for what has become due."""

from collections import defaultdict
from typing import Any

from celery import beat
from django.db import DatabaseError, close_old_connections

from portal.broker import PASS, enqueue
from syncapp.logs import log_without_text
from syncapp.reconcile import leases
from syncapp.tasks import claims
from syncapp.tasks.jobs import JOB_KINDS

_SWEEP_SECONDS = 1.0

_Due = set[tuple[str, str]]


def sweep(sent: _Due) -> _Due:
    """Return all that is due. What was `sent` is not sent again, so an idle queue does not grow."""
    due = [(PASS, str(cluster_id)) for cluster_id in leases.due_clusters()]
    due += claims.due_jobs([job_kind.kind for job_kind in JOB_KINDS])
    subjects = defaultdict(list)
    for kind, subject in due:
        if (kind, subject) not in sent:
            subjects[kind].append(subject)
    for kind, some in subjects.items():
        enqueue(kind, some)
    return set(due)


class Sweeper(beat.Scheduler):
    _sent: _Due = set()

    def tick(self, *_: Any, **__: Any) -> float:
        try:
            close_old_connections()
            self._sent = sweep(self._sent)
        except DatabaseError as error:
            log_without_text("The due work could not be read", error)
        return _SWEEP_SECONDS
