"""Checks of all that an installation needs, each with what to do if it fails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection
from django.db.models.functions import Now
from django.utils import timezone

from portal.audit.models import ChainHead
from portal.broker import celery_app
from portal.encryption import current_keys
from portal.jobs.heartbeats import live_workers
from portal.operations import keys
from portal.operations.schema import Schema
from portal.refusals import Refusal
from portal.texts import counted

# Leases last 15 s and are renewed every 4, so clocks further apart than this can break one.
_MOST_SKEW = 5


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    is_well: bool | None  # None if it could not be checked.
    text: str


class _Ill(Exception):
    pass


def examine() -> Iterator[Finding]:
    yield (database := _run("database", _database))
    yield _run("broker", _broker)
    for name, check in (("workers", _workers), ("keys", _keys), ("clock", _clock)):
        yield _run(name, check) if database.is_well else Finding(name, None, "Needs the database.")


def _run(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except (_Ill, DatabaseError, ImproperlyConfigured, Refusal) as error:
        return Finding(name, False, " ".join(str(error).split()))


def _database() -> str:
    schema = Schema()
    if schema.is_of_a_later_release:
        raise _Ill("A later release has migrated it. Run that release, or restore a backup.")
    if missing := len(schema.missing):
        raise _Ill(f"It lacks {counted(missing, 'migration')}. Run: secret-portal migrate")
    events = counted(ChainHead.objects.get().sequence, "audit event")
    return f"{connection.display_name}, up to date, with {events}."


def _broker() -> str:
    try:
        with celery_app().connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except Exception as error:
        raise _Ill(
            f"It does not answer ({type(error).__name__}). Check BROKER_URL. "
            "Until it does, a push waits for up to five seconds."
        ) from None
    return "It answers." if settings.BROKER_URL else "Files in the data folder."


def _workers() -> str:
    if names := sorted(live_workers().values_list("worker", flat=True)):
        return f"{counted(len(names), 'worker')} alive: {', '.join(names)}."
    raise _Ill(
        "None has been seen for a minute. Start one with serve, or: secret-portal run worker"
    )


def _keys() -> str:
    keys.check_key()
    if lost := keys.count_unreadable():
        raise _Ill(f"No key here opens {counted(lost, 'stored credential')}. Give them again.")
    if old := keys.count_unreadable(current_keys()[:1]):
        return f"An earlier key still encrypts {old:,}. Run: secret-portal keys reencrypt"
    return "The encryption key opens every credential, and the signing key loads."


def _clock() -> str:
    database_time = ChainHead.objects.values_list(Now(), flat=True).get()
    skews = {"This machine": timezone.now() - database_time}
    skews |= {f"The worker {w.worker}": w.own_time - w.seen_at for w in live_workers()}
    for name, skew in skews.items():
        if (seconds := abs(skew.total_seconds())) > _MOST_SKEW:
            raise _Ill(f"{name} is {seconds:,.0f} s from the database's clock. Synchronise them.")
    return f"This machine and the workers are within {_MOST_SKEW} s of the database."
