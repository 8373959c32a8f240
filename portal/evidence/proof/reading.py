"""Splits an export into records, however it was saved: any line ends, with or without a BOM."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

from portal.documents.canonical import Json, canonical_json
from portal.evidence.proof.errors import NotIntact

MAX_RECORD = 32 * 2**20
PROOF_FIELD = ',"proof":"'
_CSV_HEADING = re.compile(r'([,;\t])"?proof"?\s*$')


class Record(NamedTuple):
    line: int
    content: str  # All but the proof.
    proof: str


def as_text(stream: IO[bytes]) -> io.TextIOWrapper:
    buffered: Any = io.BufferedReader(stream)
    # A byte that is no text must fail a proof, and not stop the reading.
    return io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)), "backslashreplace")


class ExportReader:
    def __init__(self, stream: IO[bytes]) -> None:
        self._text = as_text(stream)
        self._line = self._size = 0
        lines = self._lines()
        first = next((line for line in lines if line.strip()), "")
        if delimiter := _CSV_HEADING.search(first[-20:]):
            self.records = self._rows(chain([first], lines), delimiter[1])
            columns = next(self.records)
            # The last name is not signed, so it may be nothing else.
            if columns.proof != "proof":
                raise NotIntact(f"The heading (line {columns.line}) was edited.")
            self.heading = columns.content
        else:
            self.records, self.heading = self._objects(chain([first], lines)), ""

    def manifest_in(self, record: Record) -> Json | None:
        try:
            value = json.loads(record.content)
            holder = {"manifest": json.loads(value[1])} if self.heading else value
            return dict(holder.get("unmapped", holder)["manifest"])
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            return None

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(MAX_RECORD + 1):
            self._line += 1
            self._size += len(line)
            if self._size > MAX_RECORD:
                raise NotIntact(f"Line {self._line} is part of a record longer than any export's.")
            yield line

    def _objects(self, lines: Iterator[str]) -> Iterator[Record]:
        for line in lines:
            self._size = 0
            if text := line.strip():
                before, field, rest = text.rpartition(PROOF_FIELD)
                proof, quote, after = rest.partition('"') if field else ("", "", text)
                yield Record(self._line, before + field + quote + after, proof)

    def _rows(self, lines: Iterator[str], delimiter: str) -> Iterator[Record]:
        rows, start = csv.reader(lines, delimiter=delimiter, strict=True), self._line
        while True:
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error:
                cells = ["unreadable", ""]
            if any(cell.strip() for cell in cells):
                yield Record(start, canonical_json(cells[:-1]), cells[-1].strip())
            start, self._size = self._line + 1, 0
