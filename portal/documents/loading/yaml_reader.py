"""YAML without tags, in which an alias counts for all that it repeats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from portal.documents.loading.limits import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_DOCUMENTS,
    MAX_VALUES,
    narrow,
    too_deep,
    too_many_documents,
    too_many_values,
    unreadable,
)

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN_TAGS = frozenset(
    [None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "bool", "map", "seq"))]
)
_TAG_DIRECTIVE = re.compile(r"%TAG[ \t]+!")


@dataclass(slots=True)
class Expansion:
    """What aliases have added so far. Inputs that share one share the limits on it."""

    values: int = 0
    characters: int = 0


def yaml_values(text: str, expansion: Expansion) -> Iterator[Any]:
    # The parser compares each of these directives with every earlier one.
    if _TAG_DIRECTIVE.search(text):
        raise unreadable("syntax", "YAML tags are not supported. Remove the %TAG line.")
    try:
        yield from _YamlReader(text, expansion).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):  # The parser looks ahead, to a limit of its own.
            raise too_deep(line) from None
        message = f"This is not valid YAML or JSON: {error.problem}.{_hint(text, line)}"
        raise unreadable("syntax", message, line) from None
    except (yaml.YAMLError, UnicodeError):
        raise unreadable(
            "encoding", "The input holds control characters. Save it as plain UTF-8 text."
        ) from None


def _hint(text: str, line: int | None) -> str:
    # The parser often notices a fault one line after it.
    content = "\n".join(text.split("\n", line)[max(line - 2, 0) : line]) if line else ""
    if "```" in content:
        return " Remove the ``` lines around the documents."
    if "\t" in content:
        return " Indent with spaces, not tabs."
    if "\xa0" in content:
        return " Replace the non-breaking space here, or in the line above, with a plain one."
    if "{{" in content:
        return " Put a template in quotes; if this is a Helm chart, render it first."
    if "${" in content:
        return " Put a value that holds ${...} in quotes; if it is a placeholder, expand it first."
    return ""


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    values: int
    characters: int
    levels: int


class _YamlReader:
    """Builds data from parser events, to count depth and aliases before they cost anything."""

    def __init__(self, text: str, expansion: Expansion) -> None:
        self._events = yaml.parse(text, Loader=_Loader)
        self._expansion = expansion
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), depth=0)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _PLAIN_TAGS:
            raise unreadable("syntax", "YAML tags are not supported. Remove it.", _line(event))
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), depth)
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            self._count(event, 1, 0, depth + 1)
            value = []
            for item in self._children():
                value.append(self._value(item, depth + 1))
                if depth == 0 and len(value) > MAX_DOCUMENTS:
                    raise too_many_documents()
        else:
            self._count(event, 1, 0, depth + 1)
            value = narrow(self._mapping(depth + 1), _line(event))
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                value, self._values - values, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(self._deepest, deepest)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            key = self._value(event, depth)
            value = self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise unreadable(
                    "syntax",
                    "A field name must be text. Put a value that starts with {{ in quotes; "
                    "if this is a Helm chart, render it first.",
                    _line(event),
                )
            if key == "<<":
                for source in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(source, dict):
                        raise unreadable("syntax", "<< merges only mappings.", _line(event))
                    merged.update(source)
            elif key in own:
                raise unreadable(
                    "duplicate-field",
                    "This field is set twice. Remove one, or put --- between two documents.",
                    _line(event),
                )
            else:
                own[key] = value
        return merged | own if merged else own

    def _alias(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise unreadable(
                "syntax",
                "This alias has no anchor above it. Put a value that starts with * in quotes.",
                _line(event),
            )
        self._count(event, anchored.values, anchored.characters, depth + anchored.levels)
        self._expansion.values += anchored.values
        self._expansion.characters += anchored.characters
        if self._expansion.values > MAX_VALUES or self._expansion.characters > MAX_BYTES:
            raise too_many_values(_line(event))
        return anchored.value

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            raise too_many_values(_line(event))
        if depth > MAX_DEPTH:
            raise too_deep(_line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
