"""Go durations, as ESO reads them."""

import re
from functools import lru_cache

from portal.documents.problems import Violation

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)")
_LONGEST = 100 * 365 * 24 * 3600  # Go's own type overflows at 292 years.


@lru_cache(maxsize=256)
def seconds(duration: str) -> float:
    if duration == "0":
        return 0.0
    total = sum(float(amount) * _SECONDS[unit] for amount, unit in _PART.findall(duration))
    if not duration or _PART.sub("", duration) or total > _LONGEST:
        raise Violation(
            "invalid-duration",
            "Use a duration such as 90s, 15m or 1h30m. There is no unit for days: write 24h.",
        )
    return round(float(total), 9)
