"""The Celery application of workers and the scheduler: `celery --app syncapp.worker worker`."""

import gc
import os
import warnings
from typing import TYPE_CHECKING

from celery import signals
from django.conf import settings

from portal.broker import WAKE_TASK, celery_app
from portal.cli.startup import start_process

if TYPE_CHECKING:
    from syncapp.jobs.runner import JobRunner
    from syncapp.reconcile.dispatcher import Dispatcher

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
# The web server runs Django's checks. Here they would only load every view.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
# The warning is about pickled tasks run as root. Only JSON is accepted here.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
start_process(waits=True)
# Passes make objects by the hundred thousand, and by default the collector runs every 700.
gc.set_threshold(10_000)

app = celery_app()
app.conf.update(
    # The one task only wakes the dispatcher, so one slot is enough.
    worker_pool="solo",
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={"wake": {"task": WAKE_TASK, "schedule": max(settings.SYNC_INTERVAL, 1)}},
)


# By process id, because their threads do not survive a fork.
_loops: dict[int, tuple["Dispatcher", "JobRunner"]] = {}


@app.task(name=WAKE_TASK)
def wake() -> None:
    """Look at the database now. The message says nothing else, so losing it loses nothing."""
    from syncapp.duties import DUTIES
    from syncapp.jobs.runner import JobRunner
    from syncapp.reconcile.dispatcher import Dispatcher

    if os.getpid() not in _loops:
        _loops[os.getpid()] = Dispatcher(), JobRunner(DUTIES)
    for loop in _loops[os.getpid()]:
        loop.wake()


@signals.setup_logging.connect
def _keep_djangos_logging(**_: object) -> None:
    """With a receiver here, Celery sets up none of its own."""


@signals.worker_process_init.connect
def _start(**_: object) -> None:
    wake()  # Before the broker answers, so that passes go on while it is down.


@signals.worker_shutdown.connect
@signals.worker_process_shutdown.connect
def _stop(**_: object) -> None:
    for loop in _loops.pop(os.getpid(), ()):
        loop.stop()
