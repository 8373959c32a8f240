"""How audit events are linked. This is a released format: it must never change."""

import hashlib
import json
from collections.abc import Iterable

FORMAT_VERSION = 1
GENESIS = "0" * 64
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


def link(previous_hash: str, body: str) -> str:
    """SHA-256 of the previous hash, as its 64 hex digits, followed by the event's text."""
    return hashlib.sha256((previous_hash + body).encode()).hexdigest()


def first_break(events: Iterable[tuple[str, str]]) -> int | None:
    """Given (body, hash) from the first event on, return the sequence where the chain fails."""
    previous = GENESIS
    for sequence, (body, stored) in enumerate(events, start=1):
        if link(previous, body) != stored or _sequence_in(body) != sequence:
            return sequence
        previous = stored
    return None


def _sequence_in(body: str) -> object:
    try:
        return json.loads(body)["sequence"]
    except (ValueError, TypeError, KeyError):
        return None
