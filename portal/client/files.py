"""Files, folders and standard input."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from portal.client.errors import ClientError
from portal.documents.loading import MAX_BYTES

_SUFFIXES = (".yaml", ".yml", ".json")


def read_files(names: list[str], report: Callable[[str], None]) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content once. What cannot be read is reported."""

    def failed(error: OSError) -> None:
        report(f"{error.filename}: {error.strerror}.")

    if not names and sys.stdin.isatty():
        raise ClientError.saying("no-input", "Name a file or a folder, or - for standard input.")
    seen = set()
    for name in dict.fromkeys(names or ["-"]):
        if name == "-":
            yield "stdin", sys.stdin.buffer.read(MAX_BYTES + 1)
            continue
        for path in _below(name, failed) if Path(name).is_dir() else [Path(name)]:
            try:
                with path.open("rb") as file:
                    content = file.read(MAX_BYTES + 1)
            except OSError as error:
                failed(error)
                continue
            if (real := path.resolve()) not in seen:
                seen.add(real)
                yield str(path), content


def _below(folder: str, failed: Callable[[OSError], None]) -> Iterator[Path]:
    """Leave out what is hidden, such as .git and the ._ files of macOS."""
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=failed, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and Path(parent, name).resolve() not in visited
        )
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)
