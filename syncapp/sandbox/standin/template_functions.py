"""The template functions that the stand-in knows. As in Go, a piped value comes last."""

import base64
import json
from collections.abc import Callable
from datetime import date
from typing import Any

from syncapp.sandbox.standin.errors import Unsupported
from syncapp.sandbox.standin.formats import compact_json


def to_text(raw: bytes) -> str:
    """Go's strings hold any bytes; surrogate escapes let Python's do the same."""
    return raw.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def printed(value: object) -> str:
    if isinstance(value, dict | list):
        raise Unsupported("a map or a list can be printed only through toJson")
    return value if isinstance(value, str) else compact_json(value)


def _index(collection: Any, *keys: str | int) -> Any:
    for key in keys:
        collection = collection.get(key, "") if isinstance(collection, dict) else collection[key]
    return collection


def _printf(layout: str, *values: object) -> str:
    if layout.count("%") != layout.count("%s"):
        raise Unsupported("printf knows only %s")
    return layout % tuple(map(printed, values))


def _must_to_date(layout: str, text: str) -> str:
    """Here because its error quotes its input, which is how a value gets into an Event."""
    if layout != "2006-01-02":
        raise Unsupported("mustToDate knows only the layout 2006-01-02")
    try:
        return f"{date.fromisoformat(text)} 00:00:00 +0000 UTC"
    except ValueError:
        raise ValueError(
            f'parsing time "{text}" as "{layout}": cannot parse "{text}" as "2006"'
        ) from None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "b64dec": lambda text: to_text(base64.b64decode(text, validate=True)),
    "b64enc": lambda text: base64.b64encode(to_bytes(text)).decode(),
    "default": lambda fallback, value: value or fallback,
    "fromJson": json.loads,
    "index": _index,
    "lower": str.lower,
    "mustToDate": _must_to_date,
    "printf": _printf,
    "quote": lambda value: compact_json(printed(value)),
    "replace": lambda old, new, text: text.replace(old, new),
    "squote": lambda value: f"'{printed(value)}'",
    "toJson": compact_json,
    "toString": printed,
    "trim": str.strip,
    "trimPrefix": lambda prefix, text: text.removeprefix(prefix),
    "trimSuffix": lambda suffix, text: text.removesuffix(suffix),
    "upper": str.upper,
}
