"""Asking for an evidence pack, and fetching it. Each is its requester's alone."""

import uuid
from collections.abc import Iterator, Mapping
from datetime import timedelta

from django.db.models import QuerySet

from portal import clock
from portal.actors import Actor
from portal.audit import log
from portal.audit.queries import require_log_reader
from portal.documents.fields import Ref
from portal.evidence.keyring import load_keyring
from portal.evidence.models import Pack, PackPart
from portal.evidence.reports import REPORTS
from portal.jobs.queue import request_job
from portal.refusals import Conflict, Forbidden, NotFound
from portal.tenants.models import Tenant

JOB = "evidence-pack"
PARAMETERS = ("from", "to", "time_zone", "tenant")
KEPT_FOR = timedelta(days=7)
MAX_KEPT = 10
MAX_PENDING = 3


def packs_for(actor: Actor) -> QuerySet[Pack]:
    require_log_reader(actor)
    packs = Pack.objects.filter(requester_id=actor.user_id, expires_at__gt=clock.now())
    return packs.order_by("-created_at")


def pack_for(actor: Actor, pack_id: uuid.UUID) -> Pack:
    if pack := packs_for(actor).filter(id=pack_id).first():
        return pack
    raise NotFound("evidence pack")


def request_pack(actor: Actor, given: Mapping[str, str]) -> Pack:
    with log.attempt(actor, "audit.request-pack", Ref("EvidencePack", "")) as entry, log.writing():
        now = clock.now()
        asked = {name: given.get(name, "") for name in PARAMETERS}
        selection = REPORTS["events"].select(actor, asked, now)
        parameters = dict(selection.filters)
        load_keyring()
        own = packs_for(actor)
        if own.filter(state=Pack.State.PENDING).count() >= MAX_PENDING:
            raise Conflict(f"{MAX_PENDING} of your packs are being built. Wait for one of them.")
        oldest = list(own.values_list("id", flat=True)[MAX_KEPT - 1 :])
        own.filter(id__in=oldest).update(expires_at=now)
        pack = Pack.objects.create(
            requester_id=actor.user_id,
            token_id=actor.token_id,
            parameters=parameters,
            problem=selection.warning,
            expires_at=now + KEPT_FOR,
        )
        entry.subject, entry.detail = pack.ref, {"filters": parameters}
        log.record(actor, entry)
        request_job(JOB, pack.id)
    return pack


def download_pack(actor: Actor, pack_id: uuid.UUID) -> tuple[Pack, Iterator[bytes]]:
    with log.attempt(actor, "audit.export", Ref("EvidencePack", str(pack_id))) as entry:
        pack = pack_for(actor, pack_id)
        if pack.state != Pack.State.READY:
            is_pending = pack.state == Pack.State.PENDING
            message = "This pack is still being built." if is_pending else pack.problem
            raise Conflict(message, code="not-ready")
        # A tenant that is newer than the pack only has the name of the one in it.
        older = Tenant.objects.filter(
            name__in=actor.tenants_where("owner"), since__lte=pack.created_at
        )
        owned = set(older.values_list("name", flat=True))
        if not actor.reads_everything and (pack.tenants is None or set(pack.tenants) - owned):
            raise Forbidden("This pack holds more than your roles now show. Ask for a new one.")
        log.record_reading(actor, entry)
    return pack, _content(pack)


def _content(pack: Pack) -> Iterator[bytes]:
    parts = PackPart.objects.filter(pack=pack, attempt=pack.attempt).order_by("id")
    for part_id in list(parts.values_list("id", flat=True)):
        yield bytes(parts.get(id=part_id).content)


def delete_expired_packs() -> None:
    Pack.objects.filter(expires_at__lte=clock.now()).delete()
