"""Keys that the portal generates on first start and keeps in its data folder."""

import base64
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured


def read_or_generate(path: Path, *, unless_exists: Path) -> str:
    """Return the key, generating it unless there is data that the lost one may have encrypted."""
    data_exists = unless_exists.exists()
    if not path.exists():
        if data_exists:
            raise ImproperlyConfigured(
                f"{path} is missing, but {unless_exists} exists. Restore the key from a backup."
            )
        # Never replaced, so processes that start together agree.
        key = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
        write_whole(path, f"{key}\n", replace=False)
    return path.read_text().strip()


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
