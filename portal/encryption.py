"""The keys that encrypt stored credentials. The first one encrypts, and any of them decrypts."""

from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings

from portal.keyfiles import split_keys


def current_keys() -> list[str]:
    """A key file is read at each use, so that a rotation needs no restart."""
    file: Path | None = settings.ENCRYPTION_KEY_FILE
    return split_keys(file.read_text()) if file else list(settings.ENCRYPTION_KEYS)


def fernet(keys: list[str] | None = None) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys or current_keys()])
