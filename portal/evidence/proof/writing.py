"""Turns rows into the signed lines of an export."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from portal.documents.canonical import Json, canonical_json
from portal.documents.screening import storable
from portal.evidence.proof.keys import SigningKey
from portal.evidence.proof.reading import PROOF_FIELD
from portal.evidence.proof.records import Prover

MANIFEST_VERSION = 1
_CHUNK = 2**16
_MAX_CELL = 32_000  # Excel breaks the row at 32,767.
_CUT = " [cut here: JSON Lines has all of it]"
# Where the list separator is a semicolon, Excel also starts a cell inside a quoted one.
_FORMULA = re.compile('(?:^|(?<=[;\t\n]))(?=[ "\xa0]*[-+=@\uff0b\uff0d\uff1d\uff20])|^(?=[\t\n])')
_compact = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_readable = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode

Prove = Callable[[str], str]


class Format(Protocol):
    name: str
    heading: str  # As it is signed.
    opening: str  # As it is written.

    def line(self, row: Json, prove: Prove) -> str: ...

    def manifest_line(self, manifest: Json, prove: Prove) -> str: ...


def proven_object(text: str, prove: Prove, depth: int = 1) -> str:
    """Add the proof as the last field of a JSON object, or of the object that it ends with."""
    start, end = text[:-depth] + PROOF_FIELD, '"' + text[-depth:]
    return f"{start}{prove(start + end)}{end}\n"


class JsonLines:
    name, heading, opening = "jsonl", "", ""

    def line(self, row: Json, prove: Prove) -> str:
        return proven_object(_compact(row), prove)

    def manifest_line(self, manifest: Json, prove: Prove) -> str:
        return proven_object(_compact({"manifest": manifest}), prove)


def plain_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return "" if value is None or value == {} else _readable(value)


def _cell(value: object) -> str:
    text = plain_text(value)
    if not text.isprintable():
        text = storable(text).replace("\r\n", "\n").replace("\r", "\n")
    text = _FORMULA.sub("'", text[: _MAX_CELL + 1]) if text else ""
    if len(text) > _MAX_CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * _MAX_CELL:
        return units[: 2 * _MAX_CELL].decode("utf-16-le", "ignore") + _CUT
    return text


def _csv_line(cells: Iterable[str]) -> str:
    return '"' + '","'.join([cell.replace('"', '""') for cell in cells]) + '"\r\n'


class Csv:
    name = "csv"

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self.heading = canonical_json(list(columns))
        # Without the mark, Excel does not read the file as UTF-8.
        self.opening = "\ufeff" + ",".join([*columns, "proof"]) + "\r\n"

    def line(self, row: Json, prove: Prove) -> str:
        return self._proven([_cell(row.get(column)) for column in self._columns], prove)

    def manifest_line(self, manifest: Json, prove: Prove) -> str:
        text = _compact(manifest).replace(";", "\\u003b")
        return self._proven(["manifest", text, *[""] * (len(self._columns) - 2)], prove)

    def _proven(self, cells: list[str], prove: Prove) -> str:
        return _csv_line([*cells, prove(canonical_json(cells))])


class SignedFile:
    """Iterate once for its bytes. `describe` is asked for the manifest after the last row."""

    def __init__(
        self, key: SigningKey, form: Format, rows: Iterable[Json], describe: Callable[[], Json]
    ) -> None:
        self._key, self._form, self._rows, self._describe = key, form, rows, describe
        self.manifest: Json = {}

    def __iter__(self) -> Iterator[bytes]:
        form = self._form
        prover = Prover(self._key, form.heading)
        lines, size = [form.opening], 0
        for row in self._rows:
            lines.append(line := form.line(row, prover.prove))
            size += len(line)
            if size >= _CHUNK:
                yield "".join(lines).encode()
                lines, size = [], 0
        self.manifest = self._describe() | {
            "manifest_version": MANIFEST_VERSION,
            "format": form.name,
            "rows": prover.count,
            "digest": prover.digest.hex(),
            "key": self._key.public,
        }
        lines.append(form.manifest_line(self.manifest, lambda text: prover.prove(text, ends=True)))
        yield "".join(lines).encode()
