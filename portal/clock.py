"""The time that every process goes by, and which stored times a wrong clock must have written.

It is the database's. SQLite has no clock of its own, so there only the distrust helps.
"""

import time
from datetime import datetime, timedelta

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models import Q
from django.dispatch import receiver
from django.utils import timezone

# Leases last 15 s and are renewed every 4, so clocks further apart than this can break one.
TOLERANCE = timedelta(seconds=5)
# A reading of the database's clock is good to this many seconds, so less is not corrected.
_PRECISION = 1.0

# The database's time when the monotonic clock read zero. Setting the system's clock moves neither.
_origin: float | None = None


@receiver(connection_created)
def synchronise(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Read the database's clock. Each new connection does, and each heartbeat of a worker."""
    global _origin
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            asked = time.monotonic()
            cursor.execute("SELECT clock_timestamp()")
            answered = time.monotonic()
            if _origin is None or answered - asked < _PRECISION:
                _origin = cursor.fetchone()[0].timestamp() - (asked + answered) / 2


def now() -> datetime:
    """Return the database's time. This makes no query, so a coroutine may call it."""
    behind = 0 if _origin is None else _origin + time.monotonic() - time.time()
    return timezone.now() + timedelta(seconds=behind if abs(behind) > _PRECISION else 0)


def is_ahead(stored: datetime, by: timedelta = timedelta()) -> bool:
    """Whether a time that is never set more than `by` ahead is further ahead than that."""
    return stored > now() + by + TOLERANCE


def ahead(field: str, by: timedelta = timedelta()) -> Q:
    """The rows of which `is_ahead` holds."""
    return Q(**{f"{field}__gt": now() + by + TOLERANCE})


def has_lasted(since: datetime, duration: timedelta) -> bool:
    """Whether a wait or a validity is over. One that begins in the future counts as over."""
    return is_ahead(since) or now() - since >= duration


def lease_is_ahead(duration: timedelta) -> Q:
    """The rows whose schedule a fast clock wrote. Giving a lease back stamps its expiry."""
    return ahead("lease_expires_at", duration) | (Q(lease=None) & ahead("lease_expires_at"))
