"""Which workers are alive. Times are the database's, so that a wrong clock cannot hide one."""

import os
import socket
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from portal import clock
from portal.broker import QUEUES
from portal.jobs.models import Heartbeat

PATIENCE = timedelta(seconds=60)


def _own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def beat(queues: list[str] | None = None) -> None:
    # For a container's probe. It comes first, so that a database outage restarts no pod.
    (settings.DATA_DIR / "heartbeat").touch()
    clock.synchronise(connection)
    times = {"seen_at": Now(), "own_time": timezone.now(), "queues": queues}
    if not Heartbeat.objects.filter(worker=_own_name()).update(**times):
        # Of those with a fast clock, one that still runs is back at its next beat.
        workers_ahead().delete()
        Heartbeat.objects.create(worker=_own_name(), **times)


def sign_off() -> None:
    """Forget this worker, and any that died without a word."""
    Heartbeat.objects.filter(Q(worker=_own_name()) | Q(seen_at__lt=Now() - PATIENCE)).delete()


def live_workers() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(seen_at__range=(Now() - PATIENCE, Now() + clock.TOLERANCE))


def unserved_queues() -> list[str]:
    taken = live_workers().values_list("queues", flat=True)
    return sorted(set(QUEUES).difference(*(queues or QUEUES for queues in taken)))


def workers_ahead() -> QuerySet[Heartbeat]:
    """Those last seen in the future. On SQLite, the database's clock is each worker's own."""
    return Heartbeat.objects.filter(seen_at__gt=Now() + clock.TOLERANCE)
