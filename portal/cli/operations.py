"""The commands `doctor`, `backup`, `restore` and `move-to-postgresql`."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import django
from django.conf import settings
from django.db import connection

from portal.cli.startup import lacks_migrations, plain_errors, start_django
from portal.refusals import Conflict
from portal.texts import counted

if TYPE_CHECKING:
    from portal.operations.backups import Manifest

_MARKS = {True: "ok", False: "FAILED", None: "unknown"}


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


@plain_errors()
def back_up(arguments: Namespace) -> None:
    django.setup()
    from portal.cli.accounts import COMMAND_LINE
    from portal.operations import backups, keys

    # A backup is the way back from an upgrade, so it must not be what starts one.
    if lacks_migrations():
        raise Conflict("The database is empty or older. Back it up with the release that wrote it.")
    keys.check_key()
    manifest = backups.back_up(COMMAND_LINE, arguments.file, with_keys=arguments.with_keys)
    print(f"Wrote {arguments.file}: {_contents(manifest)}.")
    if not (arguments.with_keys and settings.ENCRYPTION_KEY_FILE):
        print(f"A restore needs {keys.key_source()} too, and the signing key.", file=sys.stderr)


@plain_errors()
def restore(arguments: Namespace) -> None:
    django.setup()
    from portal.cli.accounts import COMMAND_LINE
    from portal.evidence.keyring import load_keyring
    from portal.operations import backups

    if arguments.check:
        print(f"{arguments.file} is whole: {_contents(backups.verify(arguments.file))}.")
        return
    manifest = backups.restore(COMMAND_LINE, arguments.file)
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
    from portal.audit.models import ChainHead
    from portal.cli.accounts import COMMAND_LINE
    from portal.jobs.heartbeats import live_workers
    from portal.operations import backups

    if live_workers().exists():
        raise Conflict("The portal is running, or was in the last minute. Stop it first.")
    with tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as folder:
        manifest = backups.back_up(COMMAND_LINE, file := Path(folder, "moving.zip"))
        argv = [sys.executable, "-P", "-m", "portal.cli", "restore", str(file)]
        if subprocess.run(argv, env=os.environ | {"DATABASE_URL": target}, check=False).returncode:
            raise Conflict("Nothing was moved, and the embedded database is still in use.")
    if ChainHead.objects.get().hash != manifest.hash:
        raise Conflict("Something wrote meanwhile. Stop it, empty the new database, and try again.")
    connection.close()
    retired = source.rename(source.with_suffix(".moved"))
    print(f"Moved. Keep DATABASE_URL and the keys from now on. The old database is {retired}.")
