"""Free Helm values, laid over those that a profile gives.

An overlay is text inside its document. A chart tells `true` from `"true"`, and documents do not.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BeforeValidator, Field

from portal.documents.canonical import Json
from portal.documents.loading import load
from portal.documents.problems import InvalidDocuments, Violation
from portal.documents.screening import screened_as_new

MAX_VALUES = 2_000
MAX_CHARACTERS = 20_000

_TEXT_TAGS = (":timestamp", ":value")
_NO_NUMBER = re.compile(r"(?i):|\.(inf|nan)|e\+[0-9]{3}|.{30}")
_SECRET_AS_TEXT = re.compile(r"\bkind\W{1,4}Secret\b")
_DATA_AS_TEXT = re.compile(r"\b(stringData|data)\W?:")
_CREDENTIAL_NAME = re.compile(
    r"(?i)(password|passwd|token|api[-_]?key|(secret|access|private)[-_]?key|client[-_]?secret"
    r"|secret[-_]?id|webhook[-_]?url)$"
)


class _HelmLoader(yaml.SafeLoader):
    """Keeps as text what JSON, and so Helm, has no type for: dates, times and infinities."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is yaml.ScalarNode and (_NO_NUMBER.search(value) or tag.endswith(_TEXT_TAGS)):
            return self.DEFAULT_SCALAR_TAG
        return tag

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """A name is text, whatever it looks like."""
        if not isinstance(node, yaml.MappingNode):
            raise yaml.YAMLError
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


def overlaid(values: Json, overlay: str) -> Json:
    """Merge as Helm merges a second values file: mappings by key, and all else replaced."""
    merged: Json = _merged(values, _parsed(overlay) or {})
    return merged


def _parsed(overlay: str) -> Any:
    return yaml.load(overlay, _HelmLoader)  # noqa: S506 - a SafeLoader


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over


def _entries(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    yield name, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _entries(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _entries(inner, name)


def _holds_credential(name: str, value: Any) -> bool:
    match value:
        case {"kind": "Secret"} if value.get("data") or value.get("stringData"):
            return True
        case {"secret": dict(variables)} if name == "env":  # Reloader's chart makes a Secret of it.
            return bool(variables)
        case {"name": str(variable), "value": inner}:
            return _holds_credential(variable, inner)
        case str() if _SECRET_AS_TEXT.search(value):  # The charts take whole objects as text too.
            return bool(_DATA_AS_TEXT.search(value))
        case str() if value.lower() not in ("", "true", "false"):
            return bool(_CREDENTIAL_NAME.search(name))
    return False


def _as_text(value: Any) -> Any:
    if isinstance(value, dict | list):
        message = "Give the overlay as a block of text, after 'overlay: |', so that types are kept."
        raise Violation("invalid-value", message)
    return value


def _checked(overlay: str) -> str:
    screened_as_new(overlay)
    try:
        load(overlay)  # For its limits, and for errors that quote nothing.
        values = _parsed(overlay)
    except InvalidDocuments as error:
        raise Violation(error.problems[0].code, f"In the overlay, {error.problems[0]}") from None
    except (yaml.YAMLError, ValueError, LookupError):
        raise Violation("syntax", "Give the overlay as one YAML document, with no tags.") from None
    if not isinstance(values, dict | None):
        raise Violation("invalid-value", "Give Helm values, such as 'replicaCount: 2'.")
    characters = 0
    for count, (name, value) in enumerate(_entries(values)):
        text = f"{name}: {value}" if isinstance(value, str) else name
        characters += len(text)
        if count > MAX_VALUES or characters > 5 * MAX_CHARACTERS:
            message = f"With any aliases expanded, an overlay has at most {MAX_VALUES:,} values."
            raise Violation("too-large", message)
        screened_as_new(text)  # Again, now that escapes are undone.
        if _holds_credential(name, value):
            raise Violation(
                "looks-like-credential",
                "The overlay seems to hold a credential. The portal stores references only: "
                "put the value in a Secret, and name that with secretKeyRef.",
            )
    return overlay.rstrip() + "\n" if overlay.strip() else ""


Overlay = Annotated[
    str, Field(max_length=MAX_CHARACTERS), BeforeValidator(_as_text), AfterValidator(_checked)
]
