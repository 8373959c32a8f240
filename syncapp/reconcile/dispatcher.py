"""Runs a worker's passes side by side on one event loop.

A pass spends its time waiting for an API server. As a coroutine it takes no worker slot while
it waits, so any number of hanging clusters delay no other.
"""

import asyncio
import threading
from contextlib import suppress

from asgiref.sync import sync_to_async
from django.db import close_old_connections
from django.utils import timezone

from syncapp.logs import log_without_text
from syncapp.reconcile import leases
from syncapp.reconcile.leases import Lease
from syncapp.reconcile.passes import run_pass

# With no wake-up call at all, the database is still looked at this often.
_LONGEST_SLEEP = 5.0
_SHORTEST_SLEEP = 0.02


class Dispatcher:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._woken = asyncio.Event()
        self._passes: set[asyncio.Task[None]] = set()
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
                claimed, sleep = await sync_to_async(_claim)()
            except Exception as error:
                log_without_text("The list of due clusters could not be read", error)
                claimed, sleep = [], _LONGEST_SLEEP
            for lease in claimed:
                task = asyncio.create_task(run_pass(lease))
                self._passes.add(task)
                task.add_done_callback(self._finished)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), sleep)
        for task in self._passes:
            task.cancel()
        await asyncio.gather(*self._passes, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._passes.discard(task)
        self._woken.set()
        if not task.cancelled() and (error := task.exception()):
            log_without_text("A pass could not give up its lease, which will expire", error)


def _claim() -> tuple[list[Lease], float]:
    close_old_connections()
    claimed, due = leases.claim_due(), leases.next_due()
    sleep = (due - timezone.now()).total_seconds() if due else _LONGEST_SLEEP
    return claimed, min(max(sleep, _SHORTEST_SLEEP), _LONGEST_SLEEP)
