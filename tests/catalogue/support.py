"""Catalogues for tests: filled by a worker's own visit, or stored as if one had been there."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from portal.catalogue.listings import LIST_JOB, listings_of, wake
from portal.catalogue.models import Catalogue, Entry
from portal.catalogue.refreshing import REFRESH_JOB
from portal.fleet.models import Backend
from portal.mappings.models import Delivery
from tests.support import documents
from tests.support.jobs import run_due_jobs

WITHOUT_CREDENTIAL = {"login": {"method": "kubernetes", "role": "portal"}}


def listing(backend="vault"):
    [only] = listings_of(Backend.objects.filter(name=backend))
    return only


def visit(backend="vault"):
    """Let the interval pass, run the workers' jobs, and return the listing."""
    Catalogue.objects.update(due_at=timezone.now())
    wake(Backend.objects.get(name=backend))
    run_due_jobs(LIST_JOB)
    run_due_jobs(REFRESH_JOB)
    return listings_of(Backend.objects.filter(name=backend))[0]


def entries(backend="vault"):
    return {entry.key: entry for entry in listing(backend).entries}


def store(keys, backend="vault", position=0):
    """`keys` gives each key's columns."""
    found = listings_of(Backend.objects.filter(name=backend))[position]
    row, now = found.catalogue, timezone.now()
    row.listed_at = row.attempted_at = now
    row.due_at, row.backend_revision = now + found.interval, found.backend.revision
    row.key_count, row.has_details = len(keys), True
    row.save()
    common = {"seen_at": now, "described_at": now, "changed_at": now, "version": "1"}
    Entry.objects.bulk_create(
        Entry(catalogue=row, key=key, **common | columns) for key, columns in keys.items()
    )


def catalogued(portal, keys):
    portal.apply("admin", documents.backend(catalogue=WITHOUT_CREDENTIAL))
    store(keys)


def age(**span):
    Catalogue.objects.update(
        **{name: F(name) - timedelta(**span) for name in ("listed_at", "attempted_at", "due_at")}
    )


def refreshed():
    """Return each delivery that has been asked to refresh since the last call."""
    asked = Delivery.objects.exclude(refresh=F("confirmed_refresh"))
    found = sorted(f"{d.mapping.name}@{d.cluster.name}" for d in asked)
    asked.update(confirmed_refresh=F("refresh"), refresh_confirmed_at=timezone.now())
    return found


def warned(change):
    found = {}
    for warning in change.warnings:
        found[warning["code"]] = f"{found.get(warning['code'], '')}{warning['message']}"
    return found
