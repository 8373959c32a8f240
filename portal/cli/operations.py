"""The commands `doctor`, `backup`, `restore` and `move-to-postgresql`."""

import os
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import django
from django.conf import settings
from django.db import OperationalError, connection

from portal.cli.startup import plain_errors, start_django
from portal.operations import disk
from portal.operations.schema import Schema
from portal.refusals import Conflict
from portal.texts import counted

if TYPE_CHECKING:
    from portal.operations.backups import Manifest

_MARKS = {True: "ok", False: "FAILED", None: "unknown"}
_STREAM = Path("-")


@plain_errors()
def doctor(arguments: Namespace) -> None:
    django.setup()
    from portal.operations.doctor import examine

    findings = list(examine())
    for finding in findings:
        print(f"{finding.name:<10}{_MARKS[finding.is_well]:<9}{finding.text}")
    sys.exit(0 if all(finding.is_well for finding in findings) else 1)


def _contents(manifest: "Manifest") -> str:
    rows, events = sum(manifest.rows.values()), counted(manifest.sequence, "audit event")
    return f"{counted(rows, 'row')}, with {events}, as of {manifest.created_at[:19]} UTC"


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=None if disk.is_full() else settings.DATA_DIR) as folder:
        yield Path(folder, "backup.zip")


def _open_without_room() -> None:
    """Unless the portal runs, SQLite has yet to make its index file. Alone, it needs none."""
    try:
        connection.ensure_connection()
        connection.introspection.table_names()
    except OperationalError:
        connection.close()
        connection.settings_dict["OPTIONS"]["init_command"] = "PRAGMA locking_mode=EXCLUSIVE"


@plain_errors()
def back_up(arguments: Namespace) -> None:
    django.setup()
    from portal.cli.accounts import COMMAND_LINE
    from portal.operations import backups, keys

    if connection.vendor == "sqlite" and disk.is_full():
        _open_without_room()
    # A backup is the way back from an upgrade, so it must not be what starts one.
    if (schema := Schema()).missing or schema.is_of_a_later_release:
        raise Conflict(
            "The database is empty, or another release's. Back it up with the one that wrote it."
        )
    keys.check_key()
    if arguments.file == _STREAM:
        if sys.stdout.isatty():
            raise Conflict("A backup is not for a terminal. Send it to a file.")
        with _scratch_file() as file:
            manifest = backups.back_up(COMMAND_LINE, file, with_keys=arguments.with_keys)
            with file.open("rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)
        sys.stdout.flush()
        print(f"Wrote {_contents(manifest)}.", file=sys.stderr)
    else:
        manifest = backups.back_up(COMMAND_LINE, arguments.file, with_keys=arguments.with_keys)
        print(f"Wrote {arguments.file}: {_contents(manifest)}.")
    if not (arguments.with_keys and settings.ENCRYPTION_KEY_FILE):
        print(f"A restore needs {keys.key_source()} too, and the signing key.", file=sys.stderr)


@plain_errors()
def restore(arguments: Namespace) -> None:
    django.setup()
    if arguments.file != _STREAM:
        _restore(arguments.file, only_checks=arguments.check)
        return
    with _scratch_file() as file:
        with file.open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        _restore(file, only_checks=arguments.check)


def _restore(file: Path, *, only_checks: bool) -> None:
    from portal.cli.accounts import COMMAND_LINE
    from portal.evidence.keyring import load_keyring
    from portal.operations import backups

    if only_checks:
        print(f"The backup is whole: {_contents(backups.verify(file))}.")
        return
    manifest = backups.restore(COMMAND_LINE, file)
    print(f"Restored {_contents(manifest)}. The audit chain is intact.")
    if manifest.signing_key not in load_keyring().public:
        warning = "Put back the backup's signing key before you start, or its checkpoints fail."
        print(warning, file=sys.stderr)


@plain_errors()
def move(arguments: Namespace) -> None:
    """This process reads the embedded database, and another restores it into the new one."""
    target = os.environ.pop("DATABASE_URL", "")
    if not target.startswith("postgres"):
        raise Conflict("Set DATABASE_URL to the empty PostgreSQL database that it should move to.")
    source = Path(settings.DATABASES["default"]["NAME"])
    if not source.exists():
        raise Conflict(f"There is no embedded database at {source}. Check PORTAL_DATA_DIR.")
    start_django()
    from portal.cli.accounts import COMMAND_LINE
    from portal.operations import backups
    from portal.settings.addresses import moved_name

    _lock_others_out()
    with _scratch_file() as file:
        backups.back_up(COMMAND_LINE, file)
        argv = [sys.executable, "-P", "-m", "portal.cli", "restore", str(file)]
        if subprocess.run(argv, env=os.environ | {"DATABASE_URL": target}, check=False).returncode:
            raise Conflict("Nothing was moved, and the embedded database is still in use.")
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA journal_mode=DELETE")  # So that the one file holds everything.
    retired = source.rename(moved_name(source))
    connection.close()
    print(f"Moved. Keep DATABASE_URL and the keys from now on. The old database is {retired}.")


def _lock_others_out() -> None:
    """SQLite gives this lock only to its one connection, and holds it until that is closed."""
    statements = ("PRAGMA busy_timeout=0", "PRAGMA locking_mode=EXCLUSIVE", "BEGIN IMMEDIATE")
    try:
        with connection.cursor() as cursor:
            for statement in (*statements, "COMMIT"):
                cursor.execute(statement)
    except OperationalError:
        raise Conflict("Another process has the database open. Stop the portal first.") from None
