"""JSON, in which numbers stay text and no field comes twice."""

import json
import re
from typing import Any

from portal.documents.loading.limits import (
    MAX_DEPTH,
    MAX_DOCUMENTS,
    MAX_VALUES,
    narrow,
    too_deep,
    too_many_values,
    unreadable,
)

_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_SPACE = re.compile(r"\s*")


def json_values(text: str) -> list[Any] | None:
    """Read one JSON value or several in a row; None leaves the text to the YAML parser."""
    if not _LOOKS_LIKE_JSON.match(text):
        return None
    # Each comma outside a string stands for a value, so most excess shows before it is built.
    if text.count(",") > MAX_VALUES and _STRING.sub("", text).count(",") > MAX_VALUES:
        raise too_many_values()
    decoder = json.JSONDecoder(
        object_pairs_hook=_without_repeats, parse_int=str, parse_float=str, parse_constant=str
    )
    values: list[Any] = []
    position = 0
    while len(values) <= MAX_DOCUMENTS:
        space = _SPACE.match(text, position)
        if not space or space.end() == len(text):
            break
        try:
            value, position = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise too_deep() from None
        except json.JSONDecodeError:
            return None
        values.append(value)
    _check_size(values)
    return values


def _check_size(level: list[Any]) -> None:
    count = 0
    for _ in range(MAX_DEPTH + 1):
        count += len(level)
        if count > MAX_VALUES:
            raise too_many_values()
        collections = [value for value in level if isinstance(value, dict | list)]
        if not collections:
            return
        level = [item for c in collections for item in (c.values() if isinstance(c, dict) else c)]
    raise too_deep()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise unreadable("duplicate-field", "A JSON object has one field twice. Remove one.")
    return narrow(mapping)
