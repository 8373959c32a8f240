"""The result of deciding about one delivery."""

from dataclasses import dataclass
from typing import Literal

from portal.mappings.models import Delivery
from portal.mappings.states import Cause, State
from syncapp.kube.seen import Seen
from syncapp.reconcile.diagnosis import Verdict
from syncapp.reconcile.divergence import Divergence

Action = Literal["write", "adopt", "delete", "release"]

# Causes that only a write can find out, and that stand until the next one.
REFUSALS = (Cause.NAMESPACE_MISSING, Cause.REJECTED, Cause.WRITE_FAILED)
_STATE_AFTER_REFUSAL = {Cause.NAMESPACE_MISSING: State.BLOCKED, Cause.REJECTED: State.FAILED}


@dataclass(frozen=True, slots=True)
class Decision:
    delivery: Delivery
    verdict: Verdict
    seen: Seen | None = None  # The object to act on: the delivery's own, or one held for it.
    action: Action | None = None
    divergence: Divergence | None = None
    secret_stays: bool = False  # For a delivery that has ended.
    deleted_owned: bool = False  # Its owned Secrets have gone with it, whichever others stay.
    holds_wanted: bool = False  # ESO has written the Secret from the wanted spec.


def state_after_refusal(cause: Cause, *, is_removal: bool) -> State:
    return State.REMOVING if is_removal else _STATE_AFTER_REFUSAL.get(cause, State.PENDING)
