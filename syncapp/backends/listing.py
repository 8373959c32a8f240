"""One visit to a backend: list it if that is due, then describe the keys that need it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from importlib import import_module
from itertools import islice

from django.db import DatabaseError

from portal import clock
from portal.audit import log
from portal.catalogue.listings import Listing, listings_of
from portal.catalogue.models import Catalogue
from portal.catalogue.refreshing import CATALOGUE
from portal.changes.redescribing import describe_pending_again
from portal.evidence.snapshots import snapshot
from portal.fleet import credentials
from portal.fleet.models import Backend
from portal.providers import PROVIDERS
from portal.records import batches
from syncapp.backends.provider import BackendError, Connect, Details, Listed, Session, is_key
from syncapp.backends.recording import Recorder, as_listed, details_of
from syncapp.logs import log_without_text

MAX_KEYS = 500_000
_BATCH = 500
_FIRST_BACKOFF, _LONGEST_BACKOFF = timedelta(seconds=30), timedelta(minutes=30)


def all_listings() -> list[Listing]:
    return listings_of(Backend.objects.live().filter(document__spec__has_key="catalogue"))


def visit(catalogue_id: str) -> timedelta | None:
    """Return how soon to come again."""
    listing = next((at for at in all_listings() if str(at.catalogue.id) == catalogue_id), None)
    if listing is None:
        Catalogue.objects.filter(id=catalogue_id).delete()
        return None
    is_due, started = not listing.wait, clock.now()
    has_requests = listing.entries.filter(details_requested=True).exists()
    if not is_due and (listing.catalogue.error or not has_requests):
        return listing.wait
    Catalogue.objects.bulk_create([listing.catalogue], ignore_conflicts=True)
    recorder, error = Recorder(listing), ""
    try:
        with _connect(listing) as session:
            if is_due:
                _list(listing, session, recorder, started)
            if session.describe:
                _describe(listing, session.describe, recorder, mapped_too=is_due)
    except BackendError as failure:
        error = failure.cause
    except DatabaseError:
        raise
    except Exception as failure:
        log_without_text(f"The listing of {listing.backend.name} failed", failure)
        error = "internal-error"
    if is_due or error:
        _finish(listing, started, error)
    if recorder.has_news or error:
        with log.writing():
            describe_pending_again()
    return listing.wait


def _connect(listing: Listing) -> AbstractContextManager[Session]:
    source, credential = listing.source, ""
    if source.login.needs_credential:
        if listing.backend.credential is None:
            raise BackendError("credential-missing")
        if (stored := credentials.reveal(listing.backend.credential)) is None:
            raise BackendError("credential-unreadable")
        credential = listing.settings.credential_in(stored, source.login_name) or ""
    # Imported on first use: an SDK costs a worker tens of megabytes.
    module = import_module(f"syncapp.backends.{PROVIDERS[source.route.provider].block}")
    connect: Connect = module.connect
    return connect(source.route, source.login, credential)


def _list(listing: Listing, session: Session, recorder: Recorder, started: datetime) -> None:
    provider, row, count = listing.source.route.provider, listing.catalogue, 0
    keys = session.keys()
    while batch := list(islice(keys, _BATCH)):
        if (count := count + len(batch)) > MAX_KEYS:
            raise BackendError("too-many-keys")
        recorder.store_listed([listed for listed in batch if is_key(provider, listed.key)], started)
    # Only a listing that has reached its end shows that a key is gone.
    gone, _ = listing.entries.filter(seen_at__lt=started).delete()
    recorder.has_news |= bool(gone) or not listing.is_current
    row.listed_at = row.attempted_at = started
    row.key_count, row.has_details = listing.entries.count(), session.describe is not None
    row.save(update_fields=["listed_at", "attempted_at", "key_count", "has_details"])


def _describe(
    listing: Listing,
    describe: Callable[[Listed], Details | None],
    recorder: Recorder,
    *,
    mapped_too: bool,
) -> None:
    ids = list(listing.entries.filter(details_requested=True).values_list("id", flat=True))
    if mapped_too:
        others = listing.entries.filter(details_requested=False)
        names = others.values_list("id", "key", "remote_id").iterator()
        with snapshot():
            ids += [entry_id for entry_id, *name in names if recorder.is_mapped(*name)]
    denial = None
    for batch in batches(ids, _BATCH):
        for entry in listing.entries.filter(id__in=batch):
            try:
                recorder.store_described(entry, describe(as_listed(entry)))
            except BackendError as failure:
                if failure.cause != "access-denied":
                    raise
                # One forbidden key must not hide the rotation of the others.
                recorder.store_described(entry, replace(details_of(entry), fields=None))
                denial = failure if recorder.is_mapped(entry.key, entry.remote_id) else denial
    if denial:
        raise denial


def _finish(listing: Listing, started: datetime, error: str) -> None:
    row, backend = listing.catalogue, listing.backend
    is_news = error != row.error
    row.error, row.failures = error, row.failures + 1 if error else 0
    pause = listing.interval
    if error and row.listed_at != started:
        pause = min(_FIRST_BACKOFF * 2 ** min(row.failures - 1, 16), _LONGEST_BACKOFF)
    row.attempted_at, row.due_at = started, clock.now() + pause
    row.backend_revision = backend.revision
    with log.writing():
        row.save(update_fields=["error", "failures", "attempted_at", "due_at", "backend_revision"])
        if is_news:
            action = "catalogue.fail" if error else "catalogue.recover"
            detail = {"environments": listing.source.environments, "cause": error}
            log.record(CATALOGUE, log.Entry(action, backend.ref, detail=detail))
