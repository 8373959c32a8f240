"""Runs one claimed job on a thread of its own, and renews its lease until its deadline."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError, connections

from syncapp.logs import log_without_text
from syncapp.reconcile.database import bookkeeping
from syncapp.tasks import claims
from syncapp.tasks.claims import Claim
from syncapp.tasks.job_kind import JobKind

_RENEW_SECONDS = 5.0

logger = logging.getLogger(__name__)


def run_job(duty: JobKind, claim: Claim) -> None:
    try:
        again_in = duty.run(claim.job.subject)
    except Exception as error:
        log_without_text(f"The job {claim.job} failed", error)
        claim.fail()
    else:
        claim.finish(again_in)


async def supervise(job_kind: JobKind, claim: Claim) -> None:
    """No thread can be ended. A late one loses its lease and its slot, and has failed."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    threading.Thread(target=_work, args=[job_kind, claim, done], daemon=True).start()
    running = {asyncio.wrap_future(done)}
    try:
        async with asyncio.timeout(job_kind.deadline.total_seconds()):
            while (await asyncio.wait(running, timeout=_RENEW_SECONDS))[1]:
                with suppress(DatabaseError):
                    await bookkeeping(claims.extend, [claim])
    except TimeoutError:
        logger.error("The job %s did not end within %s", claim.job, job_kind.deadline)
        await bookkeeping(claim.fail)
    except asyncio.CancelledError:  # It ends with the process, and another worker may go on.
        await bookkeeping(claims.extend, [claim], timedelta())
        raise


def _work(job_kind: JobKind, claim: Claim, done: Future[None]) -> None:
    try:
        with suppress(DatabaseError):  # A lease that cannot be given back expires.
            run_job(job_kind, claim)
    finally:
        connections.close_all()
        done.set_result(None)
