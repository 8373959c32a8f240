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
        # The link appears whole or not at all, so processes that start together agree.
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(base64.urlsafe_b64encode(secrets.token_bytes(32)) + b"\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
