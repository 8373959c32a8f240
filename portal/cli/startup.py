import fcntl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from portal.refusals import Refusal


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one line for what an operator can put right."""
    try:
        yield
    except (ImproperlyConfigured, OSError, Refusal) as error:
        sys.exit(f"secret-portal: {error}")
    except OperationalError as error:
        sys.exit(f"secret-portal: the database is not available: {error}")


def lacks_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def start_django(*, checks_key: bool = True) -> None:
    """Load the settings and bring the database up to date, or exit and say why not."""
    with plain_errors():
        django.setup()
        with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if lacks_migrations():
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        if checks_key:
            from portal.operations.keys import check_key

            check_key()


def start_process() -> None:
    """For a web server or worker: it never migrates, and waits for a database that is away."""
    with plain_errors():
        django.setup()
        from portal.operations.keys import check_key

        with suppress(DatabaseError):
            check_key()
        connection.close()  # The process may fork next.
