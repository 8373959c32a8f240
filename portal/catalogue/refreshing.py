"""Refreshes the users of a key, after a rotation or on request, at the backend's pace."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.db.models import Q

from portal import clock
from portal.actors import Actor
from portal.audit import log
from portal.catalogue.listings import Listing, request_details, require_user_of
from portal.catalogue.models import Entry, QueuedRefresh
from portal.catalogue.progress import why_key_stays_old
from portal.catalogue.uses import exposures_of, key_named
from portal.documents.fields import Ref
from portal.documents.platform.catalogue import DEFAULT_REFRESHES_PER_MINUTE
from portal.fleet.models import Backend
from portal.jobs.queue import request_job
from portal.mappings.models import Delivery, Exposure
from portal.mappings.operations import RefreshOutcome, request_refresh
from portal.mappings.references import is_fixed
from portal.refusals import Conflict
from portal.tenants.access import with_current_roles
from portal.texts import accepted_text

REFRESH_JOB = "catalogue.refresh"
STEP = timedelta(seconds=10)
CATALOGUE = Actor.system("catalogue")


def refresh_key(
    actor: Actor, backend: str, key: str, environment: str = "", *, reason: str = ""
) -> RefreshOutcome:
    """An admin refreshes every use. An editor refreshes those of the tenants that they edit."""
    with log.attempt(actor, "key.refresh") as entry, log.writing():
        actor = with_current_roles(actor)
        found = key_named(actor, backend, key, environment)
        entry.subject, entry.detail = Ref("Key", found.name), {"backend": found.backend.name}
        require_user_of(actor, found.backend)
        entry.reason = accepted_text(reason, "reason")
        exposures = [
            exposure
            for exposure in found.exposures
            if exposure.valid_to is None
            and (actor.is_platform_admin or actor.holds("editor", exposure.delivery.tenant.name))
        ]
        return _queue(actor, entry, exposures)


def fetch_details(actor: Actor, backend: str, key: str, environment: str = "") -> None:
    with log.attempt(actor, "key.describe") as entry, log.writing():
        actor = with_current_roles(actor)
        found = key_named(actor, backend, key, environment)
        entry.subject, entry.detail = Ref("Key", found.name), {"backend": found.backend.name}
        require_user_of(actor, found.backend)
        known = [(at, row) for at, row in found.catalogued if row and at.catalogue.has_details]
        if not known:
            raise Conflict("No catalogue has this key with more to fetch. List the backend again.")
        log.record(actor, entry)
        for listing, row in known:
            request_details(listing, [row])


def note_rotation(listing: Listing, entry: Entry) -> None:
    """The caller holds the audit lock, and stores the new version in the same transaction."""
    route, backend = listing.source.route, listing.backend
    current = Exposure.objects.filter(
        backend=backend, key_space=route.key_space, valid_to=None, ended_by=None
    )
    names = [name for name in (entry.key, entry.remote_id) if name]
    exposures = exposures_of(current.select_related("delivery__tenant"), route.provider, names)
    if unpinned := [e for e in exposures if not all(map(is_fixed, e.versions))]:
        detail = {"backend": backend.name, "version": entry.version}
        _queue(CATALOGUE, log.Entry("key.rotate", Ref("Key", entry.key), detail=detail), unpinned)


def _queue(actor: Actor, entry: log.Entry, exposures: Iterable[Exposure]) -> RefreshOutcome:
    obstacles: dict[Delivery, list[str]] = defaultdict(list)
    backends: dict[Delivery, UUID] = {}
    for exposure in exposures:
        backends[exposure.delivery] = exposure.backend_id
        obstacles[exposure.delivery].append(why_key_stays_old(exposure))
    outcome = RefreshOutcome([], [])
    by_tenant: dict[str, dict[str, int]] = defaultdict(lambda: {"requested": 0, "skipped": 0})
    for delivery, reasons in obstacles.items():
        if obstacle := reasons[0] if all(reasons) else "":
            outcome.skipped.append((delivery, obstacle))
        else:
            outcome.requested.append(delivery)
        by_tenant[delivery.tenant.name]["skipped" if obstacle else "requested"] += 1
    rows = [QueuedRefresh(delivery=d, backend_id=backends[d]) for d in outcome.requested]
    QueuedRefresh.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
    # Each tenant's owners read their own event. An admin's reason may speak of other tenants.
    events = [
        log.Entry(entry.action, Ref("Key", entry.subject.name, name), detail=entry.detail | counts)
        for name, counts in sorted(by_tenant.items())
    ]
    log.record_all(actor, [entry, *events] if entry.reason or not events else events)
    for backend_id in {row.backend_id for row in rows}:
        request_job(REFRESH_JOB, backend_id)
    return outcome


def refresh_next(backend_id: UUID | str) -> timedelta | None:
    """Refresh as many as the pace allows now, and return when to go on."""
    with log.writing():
        backend = Backend.objects.get(id=backend_id)
        settings, queue = backend.parsed.spec.catalogue, backend.queued_refreshes.order_by("id")
        pace = settings.refreshes_per_minute if settings else DEFAULT_REFRESHES_PER_MINUTE
        # Counting what was asked lately holds the pace across restarts and new requests.
        users = Q(backend=backend) | Q(mapping__other_backends__contains=f",{backend.name},")
        asked = Delivery.objects.filter(users, refresh_requested_at__gt=clock.now() - STEP)
        lately = asked.exclude(clock.ahead("refresh_requested_at")).count()
        room = max(int(pace * (STEP / timedelta(minutes=1))) - lately, 0)
        if ids := list(queue.values_list("delivery_id", flat=True)[:room]):
            entry = log.Entry("backend.refresh", backend.ref)
            request_refresh(CATALOGUE, entry, Delivery.objects.filter(id__in=ids))
            queue.filter(delivery_id__in=ids).delete()
        return STEP if queue.exists() else None
