"""The portal's keys: from the environment, or else from files in the data folder."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from portal.keyfiles import read_or_generate, split_keys

_ADDRESS = ("USER", "PASSWORD", "HOST", "PORT")
_FIND_TABLES = "SELECT to_regclass('audit_chainhead')"


def key_text(variable: str, file: Path, database: dict[str, Any], size: int = 32) -> str:
    is_file = database["ENGINE"] == "django.db.backends.sqlite3"
    data = Path(database["NAME"]) if is_file else _Tables(database)
    given = os.environ.get(variable, "").strip()
    return given or read_or_generate(file, unless_exists=data, size=size)


def encryption_keys(text: str, source: object) -> list[str]:
    try:
        if keys := [key for key in split_keys(text) if Fernet(key)]:
            return keys
    except ValueError:
        pass
    raise ImproperlyConfigured(
        f"{source} must hold keys of 32 bytes in URL-safe base64, separated by commas. "
        "For a new installation, 'secret-portal keys generate' prints one."
    )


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
