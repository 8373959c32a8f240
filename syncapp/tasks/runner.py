"""Where a worker process's tasks run: on one event loop, within its limits.

A task claims its row first, so one that is repeated or early does nothing. One that is lost, or
finds no room, is made up for here: the runner also takes whatever is overdue on its queues.
"""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Coroutine, Iterable
from concurrent import futures
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db import DatabaseError

from portal import clock
from portal.broker import PASS, enqueue
from portal.jobs import heartbeats
from syncapp.logs import log_without_text
from syncapp.reconcile import leases
from syncapp.reconcile.database import bookkeeping, in_database, use_threads
from syncapp.reconcile.passes import run_pass
from syncapp.tasks import claims
from syncapp.tasks.job_kind import JobKind
from syncapp.tasks.running_jobs import supervise
from syncapp.tasks.workload import Workload
from syncapp.watching.fleet import Watches

_OVERDUE = timedelta(seconds=2)  # Beat's task would have come by now.
_POLL_SECONDS = 1.0
_UPKEEP_SECONDS = 5.0
_GATHERING_SECONDS = 0.5
_FOLLOW_UP_SECONDS = 5.0  # What is due again sooner than this does not wait for beat.


class Runner:
    def __init__(
        self, job_kinds: Iterable[JobKind], *, runs_passes: bool, queues: list[str] | None = None
    ) -> None:
        self._job_kinds = {job_kind.kind: job_kind for job_kind in job_kinds}
        self._runs_passes, self._queues = runs_passes, queues
        self._workload, self._busy = Workload(), Counter[str]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_behind = True  # Something is due for which no task will come.
        self._stopping, self._next_upkeep = False, 0.0
        self._loop, self._woken = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._watch()], name="tasks", daemon=True
        )
        self._thread.start()

    def run(self, kind: str, subject: str) -> None:
        """Do a task's work. Its thread only waits, so a hanging cluster costs little."""

        async def join() -> None:
            use_threads()
            await asyncio.wait([self._spawn(self._attempt(kind, subject))])

        done = asyncio.run_coroutine_threadsafe(join(), self._loop)
        while futures.wait([done], _POLL_SECONDS).not_done and self._thread.is_alive():
            pass

    def wake(self) -> None:
        """Take all that is due, without waiting for its tasks."""
        self._is_behind = True
        self._loop.call_soon_threadsafe(self._woken.set)

    def stop(self) -> None:
        """End what is running and free its leases, so that another worker goes on at once."""
        self._stopping = True
        self.wake()
        self._thread.join(timeout=5)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_without_text("A task failed. If it held a lease, that will expire", error)

    async def _attempt(self, kind: str, subject: str) -> None:
        if self._stopping:
            return
        if kind != PASS:
            await self._job(self._job_kinds[kind], subject)
        elif self._workload.has(UUID(subject)):
            return  # That pass looks for more work as it ends.
        elif due := await bookkeeping(partial(leases.due_clusters, pk=subject)):
            await self._pass(*due.popitem())

    async def _pass(self, cluster_id: UUID, deliveries: int) -> None:
        if self._workload.has(cluster_id):
            return
        if not self._workload.has_room_for(cluster_id, deliveries):
            self._is_behind = True
            return
        share = self._workload.add(cluster_id, deliveries)
        share.is_loading = True
        try:
            if not (lease := await in_database(leases.claim_if_due, cluster_id)):
                return
            await run_pass(lease, share.note_answer, on_call=share.note_call, may_narrow=True)
            due_at = await bookkeeping(partial(leases.next_due, pk=cluster_id))
            if due_at and due_at <= clock.now():  # Under a stream of commits, let some gather.
                await asyncio.sleep(min(3 * (time.monotonic() - share.started), _GATHERING_SECONDS))
        finally:
            self._workload.remove(cluster_id)
        self._ran(PASS, str(cluster_id), await bookkeeping(partial(leases.next_due, pk=cluster_id)))

    async def _job(self, job_kind: JobKind, subject: str) -> None:
        kind = job_kind.kind
        if self._busy[kind] >= job_kind.at_once:
            self._is_behind = True
            return
        self._busy[kind] += 1
        try:
            if not (claim := await bookkeeping(claims.claim_if_due, kind, subject)):
                return
            await supervise(job_kind, claim)
        finally:
            self._busy[kind] -= 1
        self._ran(kind, subject, await bookkeeping(claims.next_due, kind, subject))

    def _ran(self, kind: str, subject: str, due_at: datetime | None) -> None:
        if self._is_behind:
            self._woken.set()
        if due_at and (wait := (due_at - clock.now()).total_seconds()) < _FOLLOW_UP_SECONDS:
            self._spawn(self._follow_up(kind, subject, wait))

    async def _follow_up(self, kind: str, subject: str, wait: float) -> None:
        await asyncio.sleep(wait)
        if not await asyncio.to_thread(enqueue, kind, [subject]):
            await self._attempt(kind, subject)

    async def _watch(self) -> None:
        use_threads()
        if self._runs_passes:
            self._spawn(Watches().run())
        while not self._stopping:
            self._woken.clear()
            started = time.monotonic()
            try:
                await self._catch_up()
            except Exception as error:
                log_without_text("The overdue work could not be read", error)
            # A long work list is slow to read, and each pass that ends would have it read again.
            await asyncio.sleep(min(5 * (time.monotonic() - started), _POLL_SECONDS / 2))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _POLL_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with suppress(DatabaseError):
            await bookkeeping(heartbeats.sign_off)

    async def _catch_up(self) -> None:
        await bookkeeping(self._keep_up)
        overdue, self._is_behind = timedelta() if self._is_behind else _OVERDUE, False
        if self._runs_passes:
            for cluster_id, deliveries in (await bookkeeping(leases.due_clusters, overdue)).items():
                self._spawn(self._pass(cluster_id, deliveries))
        for kind, subject in await bookkeeping(claims.due_jobs, list(self._job_kinds), overdue):
            self._spawn(self._attempt(kind, subject))

    def _keep_up(self) -> None:
        if time.monotonic() >= self._next_upkeep:
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
            heartbeats.beat(self._queues)
            for job_kind in self._job_kinds.values():
                claims.add_missing(job_kind)
