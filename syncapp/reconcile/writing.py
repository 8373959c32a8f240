"""Carries out decisions, several at a time, and hands their outcomes on as they come."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from contextlib import suppress

from portal import clock
from portal.manifests.rendering import render_object
from portal.mappings.models import HeldObject
from portal.mappings.states import Cause
from syncapp.kube.client import CONNECTIONS, ClusterError
from syncapp.kube.external_secrets import ExternalSecrets
from syncapp.kube.seen import Seen
from syncapp.kube.writes import Outdated, WriteRefused
from syncapp.reconcile import outcomes
from syncapp.reconcile.decisions import Decision
from syncapp.reconcile.divergence import refuse_if_altered, spec_differences
from syncapp.reconcile.outcomes import Outcome
from syncapp.reconcile.situation import Situation

# How long writes go on after a newer commit.
_CHECK_EVERY = 0.25
# Each recording is a transaction under the audit lock, so outcomes are saved up for it.
_RECORD_EVERY = 3.0
# A pass stops writing after this long and looks again, so that its observation stays fresh.
_WRITING_TIME = 30.0
# After this many failures in a row the server is at fault, and the rest are not tried.
_FAILURES_IN_A_ROW = 2 * CONNECTIONS


def in_fair_order(decisions: Iterable[Decision]) -> list[Decision]:
    """Take turns among tenants, and among each tenant's changes, so that no import starves one."""
    least_tried = sorted(decisions, key=lambda decision: decision.delivery.attempts)
    by_change = _take_turns(least_tried, lambda decision: decision.delivery.change_id)
    return _take_turns(by_change, lambda decision: decision.delivery.tenant_id)


def _take_turns(decisions: list[Decision], key: Callable[[Decision], Hashable]) -> list[Decision]:
    groups = defaultdict(list)
    for decision in decisions:
        groups[key(decision)].append(decision)
    turns = [(turn, decision) for group in groups.values() for turn, decision in enumerate(group)]
    return [decision for _, decision in sorted(turns, key=lambda pair: pair[0])]


class Writer:
    def __init__(self, api: ExternalSecrets, situation: Situation) -> None:
        self.left_work = False
        self._api = api
        self._situation = situation
        self._finished: list[Outcome] = []
        self._stopping = False
        self._error: ClusterError | None = None
        self._missing_namespaces: dict[str, WriteRefused] = {}
        self._failures: list[WriteRefused] = []

    async def run(
        self, decisions: list[Decision], record: Callable[[list[Outcome]], Awaitable[bool]]
    ) -> None:
        """`record` stores outcomes, and tells whether a newer commit has made the rest outdated."""
        queue = iter(in_fair_order(decisions))
        started = recorded = time.monotonic()
        lanes = {asyncio.create_task(self._lane(queue)) for _ in decisions[:CONNECTIONS]}
        try:
            while lanes:
                done, lanes = await asyncio.wait(lanes, timeout=_CHECK_EVERY)
                batch: list[Outcome] = []
                if not lanes or time.monotonic() - recorded > _RECORD_EVERY:
                    batch, self._finished, recorded = self._finished, [], time.monotonic()
                if await record(batch) or time.monotonic() - started > _WRITING_TIME:
                    self._stopping = self.left_work = True
                for lane in done:
                    lane.result()
        finally:
            for lane in lanes:
                lane.cancel()
        if self._error:
            raise self._error

    async def _lane(self, queue: Iterator[Decision]) -> None:
        while not self._stopping and (decision := next(queue, None)):
            try:
                if outcome := await self._attempt(decision):
                    self._finished.append(outcome)
            except Outdated:
                self._finished.append(outcomes.of_conflict(decision, clock.now()))
            except ClusterError as error:
                self._stopping, self._error = True, error

    async def _attempt(self, decision: Decision) -> Outcome | None:
        namespace = decision.delivery.namespace
        known = self._missing_namespaces.get(namespace) if decision.seen is None else None
        if known or len(self._failures) >= _FAILURES_IN_A_ROW:
            refusal = known or self._failures[-1]
            return outcomes.of_refusal(
                decision, refusal.cause, refusal.detail, clock.now(), was_tried=bool(known)
            )
        try:
            outcome = await self._act(decision)
        except WriteRefused as refusal:
            if refusal.cause == Cause.NAMESPACE_MISSING:
                self._missing_namespaces[namespace] = refusal
            elif refusal.cause == Cause.WRITE_FAILED:
                self._failures.append(refusal)
            return outcomes.of_refusal(decision, refusal.cause, refusal.detail, clock.now())
        self._failures.clear()
        return outcome

    async def _act(self, decision: Decision) -> Outcome | None:
        removal = decision.delivery.removal
        if removal and decision.seen:
            if decision.action == "release":
                await self._api.release(decision.seen)
            else:
                await self._api.delete(decision.seen, keep_secret=removal.keeps_secret)
            return None
        return outcomes.of_write(decision, await self._write(decision), clock.now())

    async def _write(self, decision: Decision) -> Seen:
        delivery = decision.delivery
        stamp = self._situation.stamp(delivery)
        manifest = render_object(
            delivery.namespace, delivery.name, delivery.spec, stamp, self._api.version
        )
        over = decision.seen
        if over and decision.action == "adopt":
            over = await self._api.claim(over)
        written = await self._api.apply(manifest, over=over)
        if written.spec is None:
            return written
        if added := [d.path for d in spec_differences(delivery.spec, written.spec) if d.is_added]:
            written = await self._api.remove_fields(written, added)
        if written.spec:
            refuse_if_altered(delivery.spec, written.spec)
        return written

    async def delete_held(self, held_objects: Iterable[HeldObject]) -> None:
        for held in held_objects:
            seen = self._situation.strays.get(held.uid)
            if held.removal and seen and not seen.deleting_since:
                with suppress(Outdated, WriteRefused):  # It stays listed, and is tried again.
                    await self._api.delete(seen, keep_secret=held.removal.keeps_secret)
