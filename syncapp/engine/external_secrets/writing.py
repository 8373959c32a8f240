"""Applies, adopts, releases and deletes ExternalSecrets."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from portal.documents.rendering import render_object
from syncapp.engine.decisions import Decision
from syncapp.engine.divergence import refuse_if_altered, spec_differences
from syncapp.engine.external_secrets import outcomes
from syncapp.engine.external_secrets.outcomes import Outcome
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.engine.writing import Writer
from syncapp.kube.external_secrets import ExternalSecrets
from syncapp.kube.observed import ObservedObject
from syncapp.kube.writes import Outdated, WriteRefused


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


class ExternalSecretWriter(Writer[Decision, Outcome]):
    def __init__(
        self, api: ExternalSecrets, snapshot: ClusterSnapshot, now: Callable[[], datetime]
    ) -> None:
        super().__init__(snapshot, now)
        self._api = api

    def in_order(self, decisions: list[Decision]) -> list[Decision]:
        return in_fair_order(decisions)

    def place_of(self, decision: Decision) -> tuple[str, bool]:
        return decision.delivery.namespace, decision.seen is not None

    def refused(self, decision: Decision, refusal: WriteRefused, *, was_tried: bool) -> Outcome:
        why, interval = (refusal.cause, refusal.detail), self.snapshot.interval
        return outcomes.of_refusal(
            decision, *why, self.now(), was_tried=was_tried, interval=interval
        )

    def conflicted(self, decision: Decision) -> Outcome:
        return outcomes.of_conflict(decision, self.now(), self.snapshot.interval)

    async def act(self, decision: Decision) -> Outcome | None:
        removal = decision.delivery.removal
        if removal and decision.seen:
            if decision.action == "release":
                await self._api.release(decision.seen)
            else:
                await self._api.delete(decision.seen, keep_secret=removal.keeps_secret)
            return None
        return outcomes.of_write(decision, await self._write(decision), self.now())

    async def _write(self, decision: Decision) -> ObservedObject:
        delivery = decision.delivery
        stamp = self.snapshot.stamp(delivery)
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

    async def delete_strays(self, keeps_secret: Mapping[str, bool]) -> None:
        """Delete the held objects of these UIDs, each of which has a committed removal."""
        for uid, keeps in keeps_secret.items():
            if (seen := self.snapshot.strays.get(uid)) and not seen.deleting_since:
                with suppress(Outdated, WriteRefused):  # It stays listed, and is tried again.
                    await self._api.delete(seen, keep_secret=keeps)
