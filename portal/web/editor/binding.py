"""A draft as the template draws it, with each problem beside the input that it is about."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from django.utils.text import slugify

from portal.documents.canonical import Json
from portal.documents.problems import Problem
from portal.web.editor.controls import LINE, Control, Rows, Section
from portal.web.editor.drafts import Draft


@dataclass
class Anchor:
    """A place in the form to which a problem can point."""

    name: str
    title: str
    errors: list[str] = field(default_factory=list, kw_only=True)
    warnings: list[str] = field(default_factory=list, kw_only=True)
    alias: str = field(default="", kw_only=True)  # As the document names it; not in an empty row.

    @property
    def id(self) -> str:
        return slugify(self.name.replace(".", "-").replace("[", "-"))


@dataclass
class Input(Anchor):
    control: Control
    value: str

    @property
    def list_id(self) -> str:
        """The same for a whole column, whose rows share one list of suggestions."""
        return "suggest-" + re.sub(r"-\d+-", "-", self.id)

    @property
    def options(self) -> list[str]:
        """A value that is no longer on offer stays, so that opening a form changes nothing."""
        return [option for option in dict.fromkeys([*self.control.choices, self.value]) if option]


@dataclass
class Table(Anchor):
    rows: Rows
    lines: list[list[Input]]


@dataclass
class BoundSection:
    section: Section
    inputs: list[Input]
    tables: list[Table]

    @property
    def anchors(self) -> Iterator[Anchor]:
        yield from self.inputs
        for table in self.tables:
            yield table
            yield from (cell for line in table.lines for cell in line)

    @property
    def is_open(self) -> bool:
        return (
            not self.section.folded
            or any(cell.value or cell.errors for cell in self.inputs)
            or any(table.lines or table.errors for table in self.tables)
        )


def bind(draft: Draft) -> list[BoundSection]:
    paths = draft.field_paths()

    def bound(name: str, title: str, control: Control, holder: Json) -> Input:
        return Input(
            name, title, control, draft.text_of(control, holder), alias=paths.get(name, "")
        )

    def table(section: Section, rows: Rows) -> Table:
        lines = [
            [
                bound(f"{rows.path}[{i}].{c.path}", f"{c.label} of {rows.noun} {i + 1}", c, entry)
                for c in rows.controls
            ]
            for i, entry in enumerate(rows.entries(draft.data))
        ]
        return Table(rows.path, section.title, rows, lines, alias=rows.path)

    return [
        BoundSection(
            section,
            [bound(c.path, c.label, c, draft.data) for c in section.controls],
            [table(section, rows) for rows in section.rows],
        )
        for section in draft.sections
    ]


def suggestions(sections: list[BoundSection]) -> dict[str, Sequence[str]]:
    return {
        anchor.list_id: anchor.control.choices
        for section in sections
        for anchor in section.anchors
        if isinstance(anchor, Input) and anchor.control.codec is LINE and anchor.control.choices
    }


def place_problems(
    sections: list[BoundSection], problems: Iterable[Problem]
) -> list[tuple[Problem, Anchor | None]]:
    anchors = _anchors(sections)
    placed = [(problem, _nearest(anchors, problem.field)) for problem in problems]
    for problem, anchor in placed:
        if anchor:
            anchor.errors.append(problem.message)
    return placed


def place_warnings(sections: list[BoundSection], warnings: Iterable[Json]) -> list[Anchor]:
    """Return the places that have a warning."""
    anchors = _anchors(sections)
    for warning in warnings:
        anchor = _nearest(anchors, warning["field"])
        if anchor and warning["message"] not in anchor.warnings:
            anchor.warnings.append(warning["message"])
    return [anchor for anchor in anchors if anchor.warnings]


def _anchors(sections: list[BoundSection]) -> list[Anchor]:
    return [anchor for section in sections for anchor in section.anchors if anchor.alias]


def _is_within(inner: str, outer: str) -> bool:
    return inner == outer or inner.startswith((f"{outer}.", f"{outer}["))


def _nearest(anchors: list[Anchor], path: str) -> Anchor | None:
    """The field's own input or the first below it, or else the closest that contains it."""
    own = (anchor for anchor in anchors if anchor.alias == path)
    below = (anchor for anchor in anchors if path and _is_within(anchor.alias, path))
    above = (anchor for anchor in reversed(anchors) if _is_within(path, anchor.alias))
    return next(own, None) or next(below, None) or next(above, None)
