"""The portal's keys: from the environment, or else from files in the data folder."""

import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from portal.keyfiles import read_or_generate, split_keys
from portal.settings.addresses import SQLITE
from portal.settings.environment import text

_ADDRESS = ("USER", "PASSWORD", "HOST", "PORT")
_FIND_TABLES = "SELECT to_regclass('audit_chainhead')"


def key_text(variable: str, file: Path, database: dict[str, Any], size: int = 32) -> str:
    data = Path(database["NAME"]) if database["ENGINE"] == SQLITE else _Tables(database)
    return text(variable) or read_or_generate(file, unless_exists=data, size=size)


def encryption_keys(given: str, source: object) -> list[str]:
    try:
        if keys := [key for key in split_keys(given) if Fernet(key)]:
            return keys
    except ValueError:
        pass
    raise ImproperlyConfigured(
        f"{source} must hold keys of 32 bytes in URL-safe base64, separated by commas. "
        "For a new installation, 'secret-portal keys generate' prints one."
    )


def signing_keys() -> str:
    """Return what is given, if anything. portal/evidence/keyring.py has the default."""
    given = text("PORTAL_SIGNING_KEY")
    if given and not re.fullmatch(r"[-\w]{43}=?([,\s]+public:[-\w]{43})*", given, re.A):
        raise ImproperlyConfigured(
            "PORTAL_SIGNING_KEY must be 32 bytes in URL-safe base64, then any retired keys as "
            "',public:KEY'. 'secret-portal audit rotate-key' prints such a value."
        )
    return given


@dataclass(frozen=True)
class _Tables:
    """The portal's tables in PostgreSQL, asked for before Django can connect."""

    database: dict[str, Any]

    def __str__(self) -> str:
        return f"an installation in the database {self.database['NAME']}"

    def exists(self) -> bool:
        import psycopg

        given = {name.lower(): self.database.get(name) for name in _ADDRESS}
        address = {name: value for name, value in given.items() if value} | self.database["OPTIONS"]
        try:
            with closing(psycopg.connect(dbname=self.database["NAME"], **address)) as database:
                return database.execute(_FIND_TABLES).fetchone() != (None,)
        except psycopg.Error as error:
            raise ImproperlyConfigured(f"the database is not available: {error}") from None
