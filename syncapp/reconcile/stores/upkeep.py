"""A pass's work on managed stores."""

import asyncio
from collections.abc import Iterator
from datetime import datetime

from asgiref.sync import sync_to_async

from portal import clock
from portal.manifests.canonical import Json
from portal.mappings.states import Cause, State
from syncapp.kube.client import CONNECTIONS, ClusterError, KubeClient
from syncapp.kube.secret_stores import SecretStores, SeenStore
from syncapp.kube.stores import StoreName
from syncapp.kube.writes import Outdated, WriteRefused
from syncapp.reconcile.decisions import Decision
from syncapp.reconcile.divergence import refuse_if_altered
from syncapp.reconcile.leases import Lease
from syncapp.reconcile.loading import Work
from syncapp.reconcile.outcomes import trusted_retry
from syncapp.reconcile.stores import outcomes, recording
from syncapp.reconcile.stores.cases import Case, Wanted, load_cases
from syncapp.reconcile.stores.deciding import StoreDecision, decide_store, held_back
from syncapp.reconcile.stores.outcomes import StoreOutcome

# The rest wait for the next pass, so that ExternalSecrets and newer commits get their turn.
_MOST_IN_A_PASS = 500


class StoreUpkeep:
    """A store is written in one pass, and its ExternalSecrets in the next, which has seen it."""

    def __init__(self, kube: KubeClient, lease: Lease, work: Work) -> None:
        self.left_work = False
        self._api = SecretStores(kube, work.situation.api_version)
        self._lease, self._work, self._situation = lease, work, work.situation
        self._listed: dict[StoreName, SeenStore] | None = None
        self._decisions: list[StoreDecision] = []
        self._finished: list[StoreOutcome] = []
        self._error: ClusterError | None = None

    async def look(self, readable: list[str]) -> None:
        """Decide about each store, and record what was seen. Without any, this costs one query."""
        situation, draining = self._situation, self._work.cluster.is_draining
        cases = await sync_to_async(load_cases)(self._work)
        for case in cases:
            case.row.retry_at = trusted_retry(case.row.retry_at, case.row.cause)
        if cases and situation.api_version:
            self._listed = await self._api.list_all(readable)
        self._decisions = [
            decide_store(case, self._listed, situation, draining=draining) for case in cases
        ]
        await self._record([outcomes.of_decision(decision) for decision in self._decisions])

    def hold_back(self, decisions: list[Decision]) -> list[Decision]:
        return held_back(decisions, self._decisions)

    @property
    def reports(self) -> dict[StoreName, Json] | None:
        """The health of all SecretStores, if they have been listed."""
        if self._listed is None:
            return None
        return {name: seen.report for name, seen in self._listed.items()}

    def due_times(self) -> Iterator[datetime]:
        """Yield the times at which there will be something to do, or to see."""
        now = self._situation.now
        for decision in self._decisions:
            case, row = decision.case, decision.case.row
            if any(delivery.ended_at for delivery in case.deliveries):
                yield now
            elif row.retry_at and row.retry_at > now:
                yield row.retry_at

    async def act(self) -> None:
        due = [decision for decision in self._decisions if decision.action in ("write", "delete")]
        due.sort(key=lambda decision: decision.case.row.attempts)
        self.left_work = len(due) > _MOST_IN_A_PASS
        queue = iter(due[:_MOST_IN_A_PASS])
        async with asyncio.TaskGroup() as lanes:
            for _ in due[:CONNECTIONS]:
                lanes.create_task(self._lane(queue))
        await self._record(self._finished)
        if self._error:
            raise self._error

    async def _record(self, found: list[StoreOutcome]) -> None:
        if any(outcome.is_news for outcome in found):
            await sync_to_async(recording.record)(self._lease, self._work, found)

    async def _lane(self, queue: Iterator[StoreDecision]) -> None:
        while not self._error and (decision := next(queue, None)):
            try:
                self._finished.append(await self._attempt(decision.case, decision.seen))
            except ClusterError as error:
                self._error = error

    async def _attempt(self, case: Case, seen: SeenStore | None) -> StoreOutcome:
        attempted = case.wanted.digest if case.wanted else "delete"
        try:
            if case.wanted:
                return await self._write(case, case.wanted, seen)
            return await self._delete(case, seen)
        except WriteRefused as refusal:
            self.left_work |= refusal.cause != case.row.cause  # Its deliveries have yet to say so.
            return outcomes.of_refusal(case, attempted, refusal, clock.now())
        except Outdated:
            outcome = StoreOutcome(case)
            outcome.rests(attempted, clock.now())
            return outcome

    async def _write(self, case: Case, wanted: Wanted, seen: SeenStore | None) -> StoreOutcome:
        manifest = wanted.manifest(case.name, self._situation.installation, self._api.version)
        written = await self._api.write(manifest, over=seen)
        refuse_if_altered(wanted.spec, written.spec)
        self.left_work = True
        return outcomes.of_write(case, written, wanted.digest)

    async def _delete(self, case: Case, seen: SeenStore | None) -> StoreOutcome:
        outcome = StoreOutcome(case)
        if seen and not await self._api.is_in_use(case.name):
            await self._api.delete(seen)
            self.left_work = True  # The pass that finds it gone records that.
        elif self._work.cluster.is_draining:
            outcome.forgets(stays=True)
        else:
            detail = "It stays, unrepaired, while an ExternalSecret in its namespace names it."
            outcome.is_now(State.REMOVING, Cause.NONE, detail)
            outcome.rests("delete", clock.now())
        return outcome
