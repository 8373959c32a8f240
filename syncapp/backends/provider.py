"""What a provider's module implements."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime

from portal.documents.platform import Route
from portal.documents.platform.catalogue import Login
from portal.providers import PROVIDERS
from portal.providers.base import ProviderName

TIMEOUT_SECONDS = 20
RETRIES = 3
_LONGEST_KEY = 512


class BackendError(Exception):
    """Carries one of CATALOGUE_ERRORS, and none of the service's own words."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Details:
    """The columns of an Entry that describe a key's newest version."""

    version: str = ""
    edition: str = ""
    changed_at: datetime | None = None
    deleted: bool = False
    expires_at: datetime | None = None
    fields: list[str] | None = None


@dataclass(frozen=True, slots=True)
class Listed:
    key: str  # As mappings spell it.
    details: Details | None = None
    remote_id: str = ""


@dataclass(frozen=True)
class Session:
    # Yields every key, a page at a time, or raises. It never ends early.
    keys: Callable[[], Iterator[Listed]]
    # For details that cost a call for each key. It is given what was known, and returns None
    # if the key is gone.
    describe: Callable[[Listed], Details | None] | None = None


# A module's `connect`. It turns each of its SDK's errors, also in the block, into a BackendError.
Connect = Callable[[Route, Login, str], AbstractContextManager[Session]]


def is_key(provider: ProviderName, name: str) -> bool:
    """A backend may hold names that no mapping can spell. The catalogue leaves those out."""
    return len(name) <= _LONGEST_KEY and bool(re.fullmatch(PROVIDERS[provider].key_pattern, name))
