import fcntl
import sys

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor


def start_django() -> None:
    """Load the settings and bring the database up to date, or exit and say why not."""
    try:
        django.setup()
        with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"secret-portal: {error}")
    except OperationalError as error:
        sys.exit(f"secret-portal: the database is not available: {error}")
