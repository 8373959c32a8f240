"""A pass's work on managed stores and generators."""

from collections.abc import Iterator
from datetime import datetime

from portal import clock
from portal.documents.canonical import Json
from portal.mappings.states import Cause
from syncapp.engine.decisions import Decision
from syncapp.engine.relapses import next_repair
from syncapp.engine.stores import outcomes
from syncapp.engine.stores.deciding import StoreDecision, decide_store, held_back
from syncapp.engine.stores.outcomes import StoreOutcome
from syncapp.engine.stores.writing import StoreWriter
from syncapp.kube.client import KubeClient
from syncapp.kube.secret_stores import ObservedStore, SecretStores
from syncapp.kube.stores import StoreName
from syncapp.reconcile.database import in_database
from syncapp.reconcile.leases import Lease
from syncapp.reconcile.loading import NeedsFullPass, Work
from syncapp.reconcile.stores import recording
from syncapp.reconcile.stores.loading import load_targets


class StoreUpkeep:
    """A store is written in one pass, and its ExternalSecrets in the next, which has seen it."""

    def __init__(self, kube: KubeClient, lease: Lease, work: Work) -> None:
        self.left_work = False
        self._api = SecretStores(kube, work.snapshot.api_version)
        self._lease, self._work, self._snapshot = lease, work, work.snapshot
        self._listed: dict[str, dict[StoreName, ObservedStore] | None] = {}  # By kind.
        self._decisions: list[StoreDecision] = []

    async def look(self, readable: list[str]) -> None:
        """Decide about each store, and record what was seen. Without any, this costs one query."""
        snapshot, draining = self._snapshot, self._work.cluster.is_draining
        targets = await in_database(load_targets, self._work)
        if targets and snapshot.api_version:
            for kind in sorted({target.name.kind for target in targets}):
                self._listed[kind] = await self._api.list_all(readable, kind)
        self._decisions = [
            decide_store(target, self._listed.get(target.name.kind), snapshot, draining=draining)
            for target in targets
        ]
        found = [outcomes.of_decision(decision) for decision in self._decisions]
        # What becomes of a store depends on all its deliveries, unless it is as it should be.
        is_amiss = any(d.obstacle or d.action for d in self._decisions)
        if self._work.is_partial and (is_amiss or any(outcome.is_news for outcome in found)):
            raise NeedsFullPass
        await self._record(found)

    def hold_back(self, decisions: list[Decision]) -> list[Decision]:
        return held_back(decisions, self._decisions)

    @property
    def reports(self) -> dict[StoreName, Json] | None:
        """The health of all SecretStores, if they have been listed."""
        if (listed := self._listed.get("SecretStore")) is None:
            return None
        return {name: seen.report for name, seen in listed.items()}

    def due_times(self) -> Iterator[datetime]:
        """Yield the times at which there will be something to do, or to see."""
        now = self._snapshot.now
        for decision in self._decisions:
            target, row = decision.target, decision.target.row
            if any(delivery.ended_at for delivery in target.deliveries):
                yield now
            elif row.retry_at and row.retry_at > now:
                yield row.retry_at
            elif row.cause == Cause.DRIFT_RECURS:
                yield next_repair(row, row.relapses)

    async def act(self) -> None:
        writer = StoreWriter(self._api, self._snapshot, clock.now)
        due = [decision for decision in self._decisions if decision.action in ("write", "delete")]
        await writer.run(due, self._record_writes)
        self.left_work = writer.left_work

    async def _record(self, found: list[StoreOutcome]) -> None:
        if any(outcome.is_news for outcome in found):
            await in_database(recording.record, self._lease, self._work, found)

    async def _record_writes(self, found: list[StoreOutcome]) -> bool:
        await self._record(found)
        return await in_database(self._lease.requests) != self._work.requests
