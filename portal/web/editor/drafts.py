"""A document while it is being edited in a form.

The whole draft travels in a hidden field and the controls are laid over it, so a field that has
no control is never lost.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from portal.documents.canonical import Json
from portal.documents.problems import InvalidDocuments, Problem
from portal.web.editor.controls import (
    LABELS,
    WRITE_ONLY,
    Control,
    Misfit,
    Rows,
    Section,
    expect,
    put,
    value_at,
)

_IMPLIED = ("apiVersion", "kind", "metadata.tenant")


class Draft:
    def __init__(self, sections: Sequence[Section], data: Json) -> None:
        self.sections = sections
        self.data = data
        self._rows = {rows.path: rows for section in sections for rows in section.rows}
        # Text in controls that do not count. Keyed by the row itself, whose number may change.
        self._unused: dict[tuple[int, str], str] = {}
        for _, control, holder in self._controls():
            control.show(holder)  # Raises Misfit now, and not half-way through a page.

    @classmethod
    def of_document(cls, sections: Sequence[Section], document: Json) -> "Draft":
        data = _copied(document)
        for rows in (rows for section in sections for rows in section.rows if rows.keyed):
            entries = expect(value_at(data, rows.path) or {}, dict).items()
            put(data, rows.path, [{"name": name, "value": value} for name, value in entries])
        return cls(sections, data)

    @classmethod
    def submitted(cls, sections: Sequence[Section], post: Mapping[str, Any]) -> "Draft":
        try:
            draft = cls(sections, _copied(json.loads(post.get("draft", ""))))
        except (ValueError, RecursionError):
            raise Misfit from None
        # Taken before any is read, because a switch empties the fields that depend on it.
        untouched = [
            (name, control, holder, control.show(holder) or control.preselected)
            for name, control, holder in draft._controls()
        ]
        for name, control, holder, shown in untouched:
            typed = post.get(name)
            if control.only_if is None or control.only_if.holds(holder):
                control.read(holder, typed)
            elif typed and typed.strip() not in ("", shown):
                draft._unused[id(holder), control.path] = (
                    "" if control.codec is WRITE_ONLY else typed
                )
        return draft

    def _controls(self) -> Iterator[tuple[str, Control, Json]]:
        """Yield each control with its input's name, and the data that its path starts from."""
        for section in self.sections:
            for control in section.controls:
                yield control.path, control, self.data
            for rows in section.rows:
                for index, entry in enumerate(rows.entries(self.data)):
                    for control in rows.controls:
                        yield f"{rows.path}[{index}].{control.path}", control, entry

    def text_of(self, control: Control, holder: Json) -> str:
        return self._unused.get((id(holder), control.path)) or control.show(holder)

    def field_paths(self) -> dict[str, str]:
        """Map each input's name to the field of the document that it fills.

        The two differ in rows: a document has no empty entries, and a map's go by their names.
        """
        paths = {c.path: c.path for section in self.sections for c in section.controls}
        for rows in self._rows.values():
            filled = ((i, entry) for i, entry in enumerate(rows.entries(self.data)) if entry)
            for position, (index, entry) in enumerate(filled):
                for control in rows.controls:
                    path = f"{rows.path}[{position}].{control.path}"
                    if rows.keyed and control.path != "name":
                        within = control.path.removeprefix("value")
                        path = f"{rows.path}.{entry.get('name', '')}{within}"
                    paths[f"{rows.path}[{index}].{control.path}"] = path
        return paths

    @property
    def serialised(self) -> str:
        return json.dumps(self.data)

    def document(self) -> Json:
        if problems := list(self._problems()):
            raise InvalidDocuments(problems)
        copy = Draft(self.sections, deepcopy(self.data))
        copy.drop_empty_rows()
        for rows in self._rows.values():
            if rows.keyed:
                put(copy.data, rows.path, _as_map(rows, rows.entries(copy.data)))
        return copy.data

    def _problems(self) -> Iterator[Problem]:
        """Find what was typed and has no place in the document."""
        paths = self.field_paths()
        for name, control, holder in self._controls():
            if control.only_if and (id(holder), control.path) in self._unused:
                yield Problem("", paths.get(name, ""), "not-applicable", control.only_if.advice)
            elif control.codec is LABELS and isinstance(value_at(holder, control.path), str):
                message = "Write name=value pairs, with each name once."
                yield Problem("", paths[name], "duplicate", message)

    def add_row(self, path: str) -> str:
        """Return the name of the new row's first input."""
        rows = expect(self._rows.get(path), Rows)
        entries = rows.entries(self.data)
        put(self.data, path, [*entries, {}])
        return f"{path}[{len(entries)}].{rows.controls[0].path}"

    def remove_row(self, path: str, position: str) -> None:
        entries = expect(self._rows.get(path), Rows).entries(self.data)
        put(self.data, path, [e for index, e in enumerate(entries) if str(index) != position])

    def drop_empty_rows(self) -> None:
        for path, rows in self._rows.items():
            put(self.data, path, [entry for entry in rows.entries(self.data) if entry])

    def fields_without_control(self) -> list[str]:
        shown = {*_IMPLIED, *(name for name, _, _ in self._controls())}
        return list(_paths_outside(self.data, "", shown))


def _copied(document: Any) -> Json:
    try:
        # Encoding finds the lone surrogates that JSON can spell and no page can hold.
        copy: Json = json.loads(json.dumps(expect(document, dict), ensure_ascii=False).encode())
    except UnicodeError:
        raise Misfit from None
    return copy


def _as_map(rows: Rows, entries: list[Json]) -> Json:
    by_name: Json = {}
    holds_text = any(control.path == "value" for control in rows.controls)
    for index, entry in enumerate(entries):
        name = str(entry.get("name", ""))
        if name in by_name:
            field = f"{rows.path}[{index}].name"
            raise InvalidDocuments(
                [Problem("", field, "duplicate", "An earlier row has this name.")]
            )
        by_name[name] = entry.get("value", "" if holds_text else {})
    return by_name


def _paths_outside(value: Any, path: str, shown: set[str]) -> Iterator[str]:
    if path in shown:
        return
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _paths_outside(item, f"{path}.{name}".removeprefix("."), shown)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _paths_outside(item, f"{path}[{index}]", shown)
    else:
        yield path
