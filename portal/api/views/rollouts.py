from uuid import UUID

from django.db.models import QuerySet

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Input, ProposalQuery, ReasonBody, Text, match
from portal.api.paging import OffsetQuery
from portal.api.serializers.changes import ChangeSerializer
from portal.api.serializers.rollouts import NextFreezeSerializer, RolloutSerializer
from portal.changes.models import Change
from portal.rollouts import steering
from portal.rollouts.models import Rollout
from portal.rollouts.queries import NextFreeze, next_freezes, rollout_for, rollouts_for


class RolloutQuery(OffsetQuery):
    state = Choice(Rollout.State.values, required=False)
    tenant = match("change__tenant__name")


class RetryBody(ReasonBody):
    haltId = Text(  # noqa: N815
        source="halt_id", required=False, help_text="If given, it must be the roll-out's."
    )


class OverrideBody(RetryBody):
    reason = Text(help_text="Why the roll-out may go on.")


class SkipBody(OverrideBody):
    cluster = Text()


class EmergencyBody(Input):
    reason = Text(help_text="Why this cannot wait for its waves, or for a freeze to end.")


class RolloutList(Endpoint):
    @Operation(query=RolloutQuery, answer=RolloutSerializer)
    def get(self) -> QuerySet[Rollout]:
        """List roll-outs, with the one whose state moved last first."""
        return rollouts_for(self.actor).filter(**self.query)


class RolloutDetail(Endpoint):
    @Operation(answer=RolloutSerializer)
    def get(self, change_id: UUID) -> Rollout:
        """Read a change's roll-out. One that went everywhere at once has none."""
        return rollout_for(self.actor, change_id)


class Retry(Endpoint):
    @Operation(action="rollout.retry", body=RetryBody, answer=RolloutSerializer)
    def post(self, change_id: UUID) -> Rollout:
        """Refresh what has halted a roll-out, and judge its wave afresh."""
        return steering.retry(self.actor, change_id, **self.body)


class Skip(Endpoint):
    @Operation(action="rollout.skip", body=SkipBody, answer=RolloutSerializer)
    def post(self, change_id: UUID) -> Rollout:
        """Let a halted roll-out go on without waiting for one cluster."""
        return steering.skip(self.actor, change_id, **self.body)


class Continue(Endpoint):
    @Operation(action="rollout.continue", body=OverrideBody, answer=RolloutSerializer)
    def post(self, change_id: UUID) -> Rollout:
        """Pass the halted wave, unconfirmed."""
        return steering.go_on(self.actor, change_id, **self.body)


class BreakGlass(Endpoint):
    @Operation(action="change.break-glass", body=EmergencyBody, answer=RolloutSerializer)
    def post(self, change_id: UUID) -> Rollout:
        """Release every wave now, through any freeze. Somebody else must review that."""
        return steering.break_glass(self.actor, change_id, **self.body)


class Rollback(Endpoint):
    @Operation(action="change.propose", query=ProposalQuery, answer=ChangeSerializer)
    def post(self, change_id: UUID) -> Change:
        """Propose the mappings as they were before this roll-out."""
        return steering.roll_back(self.actor, change_id, **self.query)


class FreezeList(Endpoint):
    @Operation(query=OffsetQuery, answer=NextFreezeSerializer)
    def get(self) -> list[NextFreeze]:
        """List each environment's freeze in force, or else its next."""
        return next_freezes(self.actor)
