"""Runs a worker's passes side by side on one event loop.

A pass spends its time waiting for an API server. As a coroutine it takes no worker slot while
it waits, so any number of hanging clusters delay no other.
"""

import asyncio
import threading
from contextlib import suppress
from functools import partial
from uuid import UUID

from asgiref.sync import sync_to_async
from django.db import close_old_connections

from portal import clock
from syncapp.logs import log_without_text
from syncapp.reconcile import leases
from syncapp.reconcile.leases import Lease
from syncapp.reconcile.passes import run_pass
from syncapp.reconcile.workload import PATIENCE, Workload

# With no wake-up call at all, the database is still looked at this often.
_LONGEST_SLEEP = 5.0
_SHORTEST_SLEEP = 0.02


class Dispatcher:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._woken = asyncio.Event()
        self._passes: set[asyncio.Task[None]] = set()
        self._workload = Workload()
        self._stopping = False
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._run()], name="passes", daemon=True
        )
        self._thread.start()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self._woken.set)

    def stop(self) -> None:
        """End the running passes and free their leases, so that another worker goes on at once."""
        self._stopping = True
        self.wake()
        self._thread.join(timeout=5)

    async def _run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                sleep = await self._start_due()
            except Exception as error:
                log_without_text("The list of due clusters could not be read", error)
                sleep = _LONGEST_SLEEP
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), sleep)
        for task in self._passes:
            task.cancel()
        await asyncio.gather(*self._passes, return_exceptions=True)

    async def _start_due(self) -> float:
        """Return how long to sleep. What there is no room for stays free for other workers."""
        due, is_left = await sync_to_async(_due)(), False
        for cluster_id, deliveries in due.items():
            if not self._workload.has_room_for(cluster_id, deliveries):
                is_left = True
            elif lease := await sync_to_async(leases.claim_if_due)(cluster_id):
                self._start(lease, deliveries)
        return PATIENCE / 2 if is_left else await sync_to_async(_seconds_until_due)()

    def _start(self, lease: Lease, deliveries: int) -> None:
        share = self._workload.add(lease.cluster_id, deliveries)
        task = asyncio.create_task(run_pass(lease, on_answer=share.note_answer))
        self._passes.add(task)
        task.add_done_callback(partial(self._finished, lease))

    def _finished(self, lease: Lease, task: asyncio.Task[None]) -> None:
        self._passes.discard(task)
        self._workload.remove(lease.cluster_id)
        self._woken.set()
        if not task.cancelled() and (error := task.exception()):
            log_without_text("A pass could not give up its lease, which will expire", error)


def _due() -> dict[UUID, int]:
    close_old_connections()
    return leases.due_clusters()


def _seconds_until_due() -> float:
    due = leases.next_due()
    sleep = (due - clock.now()).total_seconds() if due else _LONGEST_SLEEP
    return min(max(sleep, _SHORTEST_SLEEP), _LONGEST_SLEEP)
