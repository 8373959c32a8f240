"""Bytes to plain data, within fixed limits.

YAML scalars stay text, apart from null, and the schema converts them. So `version: 010` and
`namespace: no` mean what they say. No message quotes the input, which may hold a credential.
"""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from portal.manifests.problems import InvalidDocuments, Problem

MAX_BYTES = 16 * 1024 * 1024
MAX_DOCUMENTS = 10_000
MAX_DEPTH = 32
MAX_VALUES = 2_000_000
MAX_FIELDS = 1_000
MAX_FIELD_NAME = 512

UNRENDERED = (
    "This is an unrendered Helm template. Run helm template on the chart, and use its output."
)
UNEXPANDED = (
    "A ${VAR} placeholder has not been expanded. Fill it in first, as with envsubst or flux build."
)

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN_TAGS = frozenset(
    [None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "bool", "map", "seq"))]
)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_SPACE = re.compile(r"\s*")
_BARE_ACTION = re.compile(r"^[ \t]*+(?:- ++)?(?:[-.\w/]++: ++)?[-.\w/]*+\{\{", re.MULTILINE)
_CHART_WORDS = re.compile(r"\{\{-? ?(?:if|range|with|include|end)\b|[ ($]\.(?:Values|Release)\b")
_BARE_VARIABLE = re.compile(r"^[ \t]*+\$\{[A-Z_]", re.MULTILINE)
_TAG_DIRECTIVE = re.compile(r"%TAG[ \t]+!")


@dataclass(slots=True)
class Expansion:
    """What aliases have added so far. Inputs that share one share the limits on it."""

    values: int = 0
    characters: int = 0


def load(source: bytes | str, expansion: Expansion | None = None) -> list[Any]:
    """Return the documents of a YAML or JSON file, with lists of documents flattened."""
    text = decoded(source)
    documents: list[Any] = []
    for value in _json_values(text) or _yaml_values(text, expansion or Expansion()):
        if isinstance(value, dict) and value.get("kind") == "List":
            value = value.get("items")
        if value is not None:
            documents.extend(value if isinstance(value, list) else [value])
        if len(documents) > MAX_DOCUMENTS:
            raise too_many_documents()
    return documents


def decoded(source: bytes | str) -> str:
    if len(source) > MAX_BYTES:
        raise too_large()
    text = source if isinstance(source, str) else _decode(source)
    # Files joined with `cat` keep a byte order mark at the start of each.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")


def placeholder_problem(source: bytes | str, problem: Problem) -> Problem:
    """Name the cause of a syntax error where it is a template that nobody has filled in."""
    if problem.code not in ("syntax", "duplicate-field"):
        return problem
    text = decoded(source)
    if _BARE_ACTION.search(text) and _CHART_WORDS.search(text):
        return replace(problem, code="unrendered-template", message=UNRENDERED)
    if _BARE_VARIABLE.search(text):
        return replace(problem, code="unexpanded-placeholder", message=UNEXPANDED)
    return problem


def too_large() -> InvalidDocuments:
    return _unreadable("too-large", f"A request is at most {MAX_BYTES >> 20} MiB. Split the input.")


def too_many_documents() -> InvalidDocuments:
    message = f"A request holds at most {MAX_DOCUMENTS:,} documents. Split the input."
    return _unreadable("too-many-documents", message)


def _unreadable(code: str, message: str, line: int | None = None) -> InvalidDocuments:
    return InvalidDocuments([Problem(f"line {line}" if line else "", "", code, message)])


def _too_deep(line: int | None = None) -> InvalidDocuments:
    return _unreadable("too-deep", f"The input nests more than {MAX_DEPTH} levels deep.", line)


def _too_many_values(line: int | None = None) -> InvalidDocuments:
    return _unreadable(
        "too-large",
        f"With any aliases expanded, the input passes {MAX_VALUES:,} values or "
        f"{MAX_BYTES >> 20} MiB. Split it.",
        line,
    )


def _narrow(mapping: dict[str, Any], line: int | None = None) -> dict[str, Any]:
    """Each error below a field repeats its name, so both the names and their number are small."""
    if len(mapping) > MAX_FIELDS or max(map(len, mapping), default=0) > MAX_FIELD_NAME:
        raise _unreadable(
            "too-wide",
            f"A mapping has at most {MAX_FIELDS:,} fields, named in at most {MAX_FIELD_NAME} "
            "characters. Check the indentation.",
            line,
        )
    return mapping


def _decode(source: bytes) -> str:
    marked = (name for mark, name in _BYTE_ORDER_MARKS if source.startswith(mark))
    unmarked = {0: "utf-16-be", 1: "utf-16-le"}.get(source[:2].find(0), "utf-8")
    try:
        return source.decode(next(marked, unmarked))
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise _unreadable(
            "encoding", "This is not UTF-8 or UTF-16 text. Save the file as UTF-8.", line
        ) from None


def _json_values(text: str) -> list[Any] | None:
    """Read one JSON value or several in a row; None leaves the text to the YAML parser."""
    if not _LOOKS_LIKE_JSON.match(text):
        return None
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
            raise _too_deep() from None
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
            raise _too_many_values()
        collections = [value for value in level if isinstance(value, dict | list)]
        if not collections:
            return
        level = [item for c in collections for item in (c.values() if isinstance(c, dict) else c)]
    raise _too_deep()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _unreadable("duplicate-field", "A JSON object has one field twice. Remove one.")
    return _narrow(mapping)


def _yaml_values(text: str, expansion: Expansion) -> Iterator[Any]:
    # The parser compares each of these directives with every earlier one.
    if _TAG_DIRECTIVE.search(text):
        raise _unreadable("syntax", "YAML tags are not supported. Remove the %TAG line.")
    try:
        yield from _YamlReader(text, expansion).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):  # The parser looks ahead, to a limit of its own.
            raise _too_deep(line) from None
        message = f"This is not valid YAML or JSON: {error.problem}.{_hint(text, line)}"
        raise _unreadable("syntax", message, line) from None
    except (yaml.YAMLError, UnicodeError):
        raise _unreadable(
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
            raise _unreadable("syntax", "YAML tags are not supported. Remove it.", _line(event))
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), depth)
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            self._count(event, 1, 0, depth + 1)
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            self._count(event, 1, 0, depth + 1)
            value = _narrow(self._mapping(depth + 1), _line(event))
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
                raise _unreadable(
                    "syntax",
                    "A field name must be text. Put a value that starts with {{ in quotes; "
                    "if this is a Helm chart, render it first.",
                    _line(event),
                )
            if key == "<<":
                for source in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(source, dict):
                        raise _unreadable("syntax", "<< merges only mappings.", _line(event))
                    merged.update(source)
            elif key in own:
                raise _unreadable(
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
            raise _unreadable(
                "syntax",
                "This alias has no anchor above it. Put a value that starts with * in quotes.",
                _line(event),
            )
        self._count(event, anchored.values, anchored.characters, depth + anchored.levels)
        self._expansion.values += anchored.values
        self._expansion.characters += anchored.characters
        if self._expansion.values > MAX_VALUES or self._expansion.characters > MAX_BYTES:
            raise _too_many_values(_line(event))
        return anchored.value

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            raise _too_many_values(_line(event))
        if depth > MAX_DEPTH:
            raise _too_deep(_line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
