"""Keys that the portal generates on first start and keeps in its data folder."""

import base64
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from django.core.exceptions import ImproperlyConfigured


def new_key(size: int = 32) -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(size)).decode()


def split_keys(text: str) -> list[str]:
    return text.replace(",", " ").split()


class Data(Protocol):
    def exists(self) -> bool: ...


def read_or_generate(path: Path, *, unless_exists: Data, size: int = 32) -> str:
    """Return the key, generating it unless there is data that the lost one may have encrypted."""
    if not path.exists() and not unless_exists.exists():
        # Never replaced, so processes that start together agree.
        write_whole(path, f"{new_key(size)}\n", replace=False)
    if not path.exists():
        raise ImproperlyConfigured(
            f"{path} is missing, but {unless_exists} exists. Restore the key from a backup, "
            "or give it in the environment."
        )
    if not (text := path.read_text(errors="replace").strip()):
        raise ImproperlyConfigured(f"{path} is empty. Restore the key from a backup.")
    return text


def write_whole(path: Path, text: str, *, replace: bool = True) -> None:
    with whole_file(path, replace=replace) as draft:
        draft.write_text(text)


@contextmanager
def whole_file(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yield a draft of a file that only its owner reads, and that appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        yield draft
        # Or a command under sudo would take a key away from the running portal.
        with suppress(FileNotFoundError, PermissionError):
            os.chown(draft, path.stat().st_uid, -1)
        _sync(draft)
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, path)
    _sync(path.parent)  # Before anything is encrypted with a key that a power cut could undo.


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
