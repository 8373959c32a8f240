"""The parts of a form. Each is named by the path of the document's field that it edits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from portal.documents.canonical import Json


class Misfit(ValueError):
    """A document has a shape that the form cannot show, such as text in place of a list."""


def expect(value: Any, shape: Any) -> Any:
    if not isinstance(value, shape):
        raise Misfit
    return value


def value_at(data: Any, path: str) -> Any:
    for step in path.split("."):
        data = None if data is None else expect(data, dict).get(step)
    return data


def put(data: Json, path: str, value: Any) -> None:
    """Set a field. An empty value removes it, and with it the parents that it leaves empty."""
    step, _, rest = path.partition(".")
    if rest:
        child = expect(data.get(step) or {}, dict)
        put(child, rest, value)
        value = child
    if value:
        data[step] = value
    else:
        data.pop(step, None)


@dataclass(frozen=True, slots=True)
class Codec:
    """A widget, and the way between its text and a field's value."""

    widget: str
    show: Callable[[Any], str]
    read: Callable[[str], Any]


def _scalar(value: Any) -> str:
    return str(expect(value, str | int))


def _split(text: str, separators: str) -> list[str]:
    return [part.strip() for part in re.split(separators, text) if part.strip()]


def _show_labels(value: Any) -> str:
    if isinstance(value, str):
        return value
    return ", ".join(f"{name}={_scalar(text or '')}" for name, text in expect(value, dict).items())


def _read_labels(text: str) -> dict[str, str] | str:
    """Text that names a label twice stays text, so that it is refused and not half lost."""
    pairs = [part.partition("=") for part in _split(text, ",")]
    labels = {name.strip(): value.strip() for name, _, value in pairs}
    return labels if len(labels) == len(pairs) else text


LINE = Codec("text", _scalar, str.strip)
CHOICE = Codec("select", _scalar, str.strip)
PROSE = Codec("textarea", _scalar, str.strip)
VERBATIM = Codec("textarea", _scalar, str)  # A template's spaces end up in the Secret.
WORDS = Codec(
    "text",
    lambda value: ", ".join(map(_scalar, expect(value, list))),
    lambda text: _split(text, r"[,\s]"),
)
# A key's title or a group's name may hold spaces.
NAMES = Codec("text", WORDS.show, lambda text: _split(text, ","))
LABELS = Codec("text", _show_labels, _read_labels)
SWITCH = Codec(
    "checkbox", lambda value: "on" if _scalar(value).lower() in ("true", "yes", "on") else "", bool
)
# Never part of a draft, so there is nothing that could be shown again.
WRITE_ONLY = Codec("password", lambda value: "", lambda text: None)


@dataclass(frozen=True, slots=True)
class Condition:
    """What must be chosen elsewhere in the form for a control to count."""

    holds: Callable[[Json], bool]
    advice: str


@dataclass(frozen=True, slots=True)
class Control:
    path: str
    label: str
    codec: Codec = LINE
    choices: Sequence[str] = ()  # A select's options, or what a text box suggests.
    blank: str = ""  # What leaving it empty means.
    help: str = ""
    fixed: bool = False
    completes: bool = False  # The catalogue suggests keys or fields while someone types.
    example: str = ""
    only_if: Condition | None = None

    @property
    def placeholder(self) -> str:
        """An example is marked as one, or it would be taken for a default."""
        return f"e.g. {self.example}" if self.example else self.blank

    @property
    def preselected(self) -> str:
        """What a select without an empty option sends when nobody has touched it."""
        return self.choices[0] if self.codec is CHOICE and self.choices and not self.blank else ""

    def show(self, data: Json) -> str:
        value = value_at(data, self.path)
        return "" if value is None else self.codec.show(value)

    def read(self, data: Json, typed: str | None) -> None:
        if self.fixed or (typed is None and self.codec is not SWITCH):
            return
        text = (typed or "").replace("\r\n", "\n")
        # An untouched value stays exactly as it is, even where its text would lose something.
        if text != self.show(data).replace("\r\n", "\n"):
            put(data, self.path, self.codec.read(text))


@dataclass(frozen=True, slots=True)
class Rows:
    """A list of entries. If `keyed`, a map, whose entries are edited as `name` and `value`."""

    path: str
    noun: str
    controls: Sequence[Control]
    keyed: bool = False

    def entries(self, draft: Json) -> list[Json]:
        return [expect(entry, dict) for entry in expect(value_at(draft, self.path) or [], list)]


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    controls: Sequence[Control] = ()
    rows: Sequence[Rows] = ()
    help: str = ""
    folded: bool = False  # Closed until it holds something.
