import atexit
import fcntl
import gc
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, OperationalError, ProgrammingError, connection, connections

from portal.operations.schema import Schema
from portal.refusals import Refusal

_RETRY_SECONDS = 2

logger = logging.getLogger(__name__)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one line for what an operator can put right."""
    try:
        yield
    except (ImproperlyConfigured, OSError, Refusal) as error:
        sys.exit(f"secret-portal: {error}")
    except OperationalError as error:
        sys.exit(f"secret-portal: the database is not available: {error}")
    except ProgrammingError as error:
        sys.exit(f"secret-portal: the database refused: {error}")


def _set_up() -> None:
    # By default the collector runs every 700 objects, and over everything again at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    django.setup()
    atexit.register(connections.close_all)


def start_django(*, checks_key: bool = True) -> None:
    """Load the settings and bring the database up to date, or exit and say why not."""
    with plain_errors():
        _set_up()
        with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if Schema().missing:
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        if checks_key:
            from portal.operations.keys import check_key

            check_key()


def start_process(*, waits: bool) -> None:
    """For a web server or worker, which never migrates.

    Its key cannot be checked while the database is away or empty. A worker `waits` for that. A
    web server answers its probes meanwhile, and /readyz makes the check.
    """
    with plain_errors():
        _set_up()
        while not _could_check_key() and waits:
            time.sleep(_RETRY_SECONDS)


def _could_check_key() -> bool:
    from portal.operations.keys import check_key

    try:
        check_key()
    except DatabaseError as error:
        logger.warning("The database is away or not migrated: %s", " ".join(str(error).split()))
        return False
    finally:
        connection.close()  # The process may fork next.
    return True
