"""The result of deciding about one object, and how long to wait after a failure."""

import random
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple

from portal.mappings.records import DeliveryRecord
from portal.mappings.states import Cause, State
from syncapp.engine.divergence import Divergence
from syncapp.kube.observed import ObservedObject

DEFAULT_INTERVAL = 30.0
Action = Literal["write", "adopt", "delete", "release"]

# Causes that only a write can find out, and that stand until the next one.
REFUSALS = (Cause.NAMESPACE_MISSING, Cause.REJECTED, Cause.WRITE_FAILED)
_STATE_AFTER_REFUSAL = {Cause.NAMESPACE_MISSING: State.BLOCKED, Cause.REJECTED: State.FAILED}


class Verdict(NamedTuple):
    state: State
    cause: Cause = Cause.NONE
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    delivery: DeliveryRecord
    verdict: Verdict
    seen: ObservedObject | None = (
        None  # The object to act on: the delivery's own, or one held for it.
    )
    action: Action | None = None
    divergence: Divergence | None = None
    secret_stays: bool = False  # For a delivery that has ended.
    deleted_owned: bool = False  # Its owned Secrets have gone with it, whichever others stay.
    holds_wanted: bool = False  # ESO has written the Secret from the wanted spec.


def state_after_refusal(cause: Cause, *, is_removal: bool) -> State:
    return State.REMOVING if is_removal else _STATE_AFTER_REFUSAL.get(cause, State.PENDING)


def backoff(failures: int, interval: float) -> timedelta:
    """Return 1, 2, 4 ... seconds, up to two sync intervals, less a random part."""
    longest = min(2.0 ** min(failures - 1, 16), 2 * interval)
    return timedelta(seconds=longest * random.uniform(0.6, 1))  # noqa: S311
