"""Writes and deletes managed stores."""

from collections.abc import Callable
from datetime import datetime

from portal.mappings.states import Cause, State
from syncapp.engine.divergence import refuse_if_altered
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.engine.stores import outcomes
from syncapp.engine.stores.deciding import StoreDecision
from syncapp.engine.stores.outcomes import StoreOutcome
from syncapp.engine.writing import Writer
from syncapp.kube.secret_stores import SecretStores
from syncapp.kube.writes import WriteRefused


class StoreWriter(Writer[StoreDecision, StoreOutcome]):
    def __init__(
        self, api: SecretStores, snapshot: ClusterSnapshot, now: Callable[[], datetime]
    ) -> None:
        super().__init__(snapshot, now)
        self._api = api

    def in_order(self, decisions: list[StoreDecision]) -> list[StoreDecision]:
        return sorted(decisions, key=lambda decision: decision.target.row.attempts)

    def place_of(self, decision: StoreDecision) -> tuple[str, bool]:
        return decision.target.name.namespace, decision.seen is not None

    def refused(
        self, decision: StoreDecision, refusal: WriteRefused, *, was_tried: bool
    ) -> StoreOutcome:
        target, interval = decision.target, self.snapshot.interval
        self.left_work |= refusal.cause != target.row.cause  # Its deliveries have yet to say so.
        return outcomes.of_refusal(target, _attempt_at(decision), refusal, self.now(), interval)

    def conflicted(self, decision: StoreDecision) -> StoreOutcome:
        outcome = StoreOutcome(decision.target)
        outcome.rests(_attempt_at(decision), self.now(), self.snapshot.interval)
        return outcome

    async def act(self, decision: StoreDecision) -> StoreOutcome:
        target, seen = decision.target, decision.seen
        if wanted := target.wanted:
            manifest = wanted.manifest(target.name, self.snapshot.installation, self._api.version)
            written = await self._api.write(manifest, over=seen)
            refuse_if_altered(wanted.spec, written.spec)
            self.left_work = True
            if decision.drift:
                target.row.repaired_at = self.now()
            return outcomes.of_write(target, written, wanted.digest)
        outcome = StoreOutcome(target)
        if seen and not await self._api.is_in_use(target.name):
            await self._api.delete(seen)
            self.left_work = True  # The pass that finds it gone records that.
        elif self.snapshot.draining:
            outcome.forgets(stays=True)
        else:
            detail = "It stays, unrepaired, while an ExternalSecret in its namespace names it."
            outcome.is_now(State.REMOVING, Cause.NONE, detail)
            outcome.rests("delete", self.now(), self.snapshot.interval)
        return outcome


def _attempt_at(decision: StoreDecision) -> str:
    return decision.target.wanted.digest if decision.target.wanted else "delete"
