"""Lists and messages show the first eight digits of an id, and people search for those."""

import re
from uuid import UUID


def ids_starting_with(text: str) -> tuple[UUID, UUID] | None:
    """Return the lowest and the highest such id, for a `range` lookup, which can use an index."""
    digits = text.replace("-", "")
    if not re.fullmatch("[0-9a-fA-F]{8,32}", digits):
        return None
    return UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
