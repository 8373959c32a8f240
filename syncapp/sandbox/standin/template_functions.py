"""The template functions that the stand-in knows. As in Go, a piped value comes last."""

import base64
import hashlib
import json
from collections.abc import Callable
from datetime import date
from typing import Any

import yaml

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


_HTML_ESCAPES = {ord(mark): f"\\u{ord(mark):04x}" for mark in "<>&"}  # As Go writes JSON.


class Fetched(dict[str, str]):
    """In Go a map of strings, which is another type than `dict` and `fromJson` give."""


def _has_key(collection: object, key: str) -> bool:
    if isinstance(collection, Fetched) or not isinstance(collection, dict):
        raise TypeError("wrong type for value; expected map[string]interface {}")
    return key in collection


def _htpasswd(user: str, password: str, algorithm: str) -> str:
    if algorithm != "sha":
        raise Unsupported('htpasswd knows only "sha"')
    digest = hashlib.sha1(to_bytes(password), usedforsecurity=False).digest()
    return f"{user}:{{SHA}}{base64.b64encode(digest).decode()}"


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "b64dec": lambda text: to_text(base64.b64decode(text, validate=True)),
    "b64enc": lambda text: base64.b64encode(to_bytes(text)).decode(),
    "default": lambda fallback, value: value or fallback,
    "dict": lambda *pairs: dict(zip(pairs[::2], pairs[1::2], strict=True)),
    "eq": lambda value, *others: value in others,
    "fromJson": json.loads,
    "fromYaml": yaml.safe_load,
    "hasKey": _has_key,
    "htpasswd": _htpasswd,
    "index": _index,
    "list": lambda *items: list(items),
    "lower": str.lower,
    "mustToDate": _must_to_date,
    "ne": lambda value, other: value != other,
    "not": lambda value: not value,
    "printf": _printf,
    "quote": lambda value: compact_json(printed(value)),
    "replace": lambda old, new, text: text.replace(old, new),
    "sha256sum": lambda text: hashlib.sha256(to_bytes(text)).hexdigest(),
    "squote": lambda value: f"'{printed(value)}'",
    "toJson": lambda value: compact_json(value).translate(_HTML_ESCAPES),
    "toString": printed,
    "trim": str.strip,
    "trimPrefix": lambda prefix, text: text.removeprefix(prefix),
    "trimSuffix": lambda suffix, text: text.removesuffix(suffix),
    "upper": str.upper,
}
