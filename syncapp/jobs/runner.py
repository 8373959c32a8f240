"""Starts due jobs. Each duty has threads of its own, so that a hanging one delays no other."""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError, close_old_connections, connections

from portal.jobs import heartbeats
from syncapp.jobs import claims
from syncapp.jobs.claims import Claim
from syncapp.jobs.duty import Duty
from syncapp.logs import log_without_text

_POLL_SECONDS = 1.0
_UPKEEP_SECONDS = 5.0


class JobRunner:
    def __init__(self, duties: Iterable[Duty]) -> None:
        self._duties = {duty.kind: duty for duty in duties}
        self._running: set[Claim] = set()
        self._woken = threading.Event()
        self._stopping = False
        self._next_upkeep = 0.0
        self._thread = threading.Thread(target=self._run, name="jobs", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Free the leases of running jobs, which end with the process."""
        self._stopping = True
        self.wake()
        self._thread.join(timeout=5)

    def _run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                close_old_connections()
                self._keep_up()
                self._start_due()
            except Exception as error:
                log_without_text("The list of due jobs could not be read", error)
                time.sleep(_POLL_SECONDS)
            self._woken.wait(_POLL_SECONDS)
        with suppress(DatabaseError):
            claims.extend(self._running.copy(), by=timedelta())
            heartbeats.sign_off()
        connections.close_all()

    def _keep_up(self) -> None:
        if time.monotonic() >= self._next_upkeep:
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
            heartbeats.beat()
            claims.extend(self._running.copy())
            for duty in self._duties.values():
                claims.add_missing(duty)

    def _start_due(self) -> None:
        busy = Counter(claim.job.kind for claim in self._running.copy())
        room = {kind: duty.at_once - busy[kind] for kind, duty in self._duties.items()}
        for claim in claims.claim_due(room):
            self._running.add(claim)
            threading.Thread(target=self._work, args=[claim], daemon=True).start()

    def _work(self, claim: Claim) -> None:
        try:
            # A lease that cannot be given back expires.
            with suppress(DatabaseError):
                run_job(self._duties[claim.job.kind], claim)
        finally:
            connections.close_all()
            self._running.discard(claim)
            self.wake()


def run_job(duty: Duty, claim: Claim) -> None:
    try:
        again_in = duty.run(claim.job.subject)
    except Exception as error:
        log_without_text(f"The job {claim.job} failed", error)
        claim.fail()
    else:
        claim.finish(again_in)
