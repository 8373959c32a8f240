"""Keys that the portal generates on first start and keeps in its data folder."""

import base64
import os
import secrets
import tempfile
from contextlib import suppress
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
    """Write a file that only its owner reads, and that appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        with draft.open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, path)
