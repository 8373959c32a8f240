"""Free text from users, and counts, names and times for them to read."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from portal.documents.problems import Violation
from portal.documents.screening import screened_as_new
from portal.refusals import Malformed


def accepted_text(text: str, field: str, *, limit: int = 2000, required: bool = False) -> str:
    text = text.strip()
    try:
        if required and not text:
            raise Violation("required", "This cannot be empty.")
        if len(text) > limit:
            raise Violation("too-long", f"Keep it to {limit:,} characters.")
        return screened_as_new(text)
    except Violation as violation:
        raise Malformed(problems=[violation.at("", field)]) from None


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def clock(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def noun(kind: str) -> str:
    """OperatorProfile is "operator profile"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind).lower()


def some_of(names: Iterable[object], most: int = 5) -> str:
    distinct = sorted({str(name) for name in names})
    rest = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + rest
