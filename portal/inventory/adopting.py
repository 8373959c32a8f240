"""Asking for objects to be adopted, and proposing what a worker then read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from portal.accounts.models import Token
from portal.actors import Actor
from portal.audit import log
from portal.changes import proposing
from portal.changes.models import Change
from portal.inventory.candidates import Candidate
from portal.inventory.findings import Assessor
from portal.inventory.merging import Merger
from portal.inventory.models import Adoption, AdoptionItem, UnmanagedSecret
from portal.inventory.queries import secrets_for
from portal.inventory.wakeups import ADOPTION_JOB
from portal.jobs.queue import request_job
from portal.manifests.estate import Estate
from portal.manifests.fields import Ref
from portal.manifests.problems import InvalidDocuments, Problem
from portal.records import update_rows
from portal.refusals import Conflict, Forbidden, Invalid, NotFound, Refusal, TooLarge
from portal.tenants.access import actor_for, tenant_named, with_current_roles
from portal.tenants.models import Tenant
from portal.texts import accepted_text, some_of

MAX_OBJECTS = 500
_MOST_PROBLEMS = 10


def selection(actor: Actor, ids: Collection[int]) -> tuple[Tenant, list[UnmanagedSecret]]:
    """Return the tenant that would adopt these objects, and the objects, if the actor may."""
    if len(ids) > MAX_OBJECTS:
        raise TooLarge(f"Adopt at most {MAX_OBJECTS} objects at a time.")
    if not ids:
        raise Invalid("Select at least one ExternalSecret.", code="required")
    rows = list(secrets_for(actor, ended_too=True).filter(id__in=ids))
    if len(rows) < len(set(ids)):
        raise NotFound("unmanaged ExternalSecret")
    if ended := [row for row in rows if row.ended_at]:
        raise Conflict(f"No longer in the inventory: {some_of(ended)}.")
    assessor = Assessor()
    if unowned := [row.namespace for row in rows if not assessor.owner(row)]:
        message = f"No tenant is granted {some_of(unowned)}. A platform admin grants that first."
        raise Invalid(message, code="no-tenant")
    owner, *others = sorted({assessor.owner(row) for row in rows})
    if others:
        message = f"A change is one tenant's. Adopt those of {owner} apart from the rest."
        raise Invalid(message, code="mixed-request")
    actor.require("editor", owner)
    return tenant_named(actor, owner), rows


def request_adoption(
    actor: Actor,
    ids: Collection[int],
    *,
    backend: str = "",
    confirm_tracked: bool = False,
    reason: str = "",
    ticket: str = "",
) -> Adoption:
    with log.attempt(actor, "adoption.request") as entry, log.writing():
        actor = with_current_roles(actor)
        actor.require_writable()
        tenant, rows = selection(actor, ids)
        if backend and backend not in {grant.name for grant in tenant.parsed.spec.backends}:
            message = "The tenant has no grant on this backend."
            raise Invalid(problems=[Problem("", "backend", "backend-not-granted", message)])
        adoption = Adoption.objects.create(
            tenant=tenant,
            author_id=actor.user_id,
            origin={
                "token_id": actor.token_id,
                "issuer_id": str(actor.issuer_id or ""),
                "source_address": actor.source_address,
                "request_id": actor.request_id,
            },
            backend=backend,
            confirms_tracked=confirm_tracked,
            reason=accepted_text(reason, "reason"),
            ticket=accepted_text(ticket, "ticket", limit=200),
        )
        AdoptionItem.objects.bulk_create(AdoptionItem(adoption=adoption, subject=r) for r in rows)
        entry.subject, entry.reason = _ref(adoption), adoption.reason
        entry.detail = {
            "objects": [_path(row) for row in rows],
            "backend": backend,
            "confirms_tracked": confirm_tracked,
        }
        log.record(actor, entry)
        request_job(ADOPTION_JOB, adoption.id)
    return adoption


def _ref(adoption: Adoption) -> Ref:
    return Ref("Adoption", str(adoption.id), adoption.tenant.name)


def _path(row: UnmanagedSecret) -> str:
    return f"{row.cluster.name}/{row}"


def mark_refused(item: AdoptionItem, problems: Iterable[Problem]) -> None:
    item.state, item.mapping = AdoptionItem.State.REFUSED, ""
    item.problems = [replace(p, document="").as_dict() for p in problems][:_MOST_PROBLEMS]


def conclude(
    adoption: Adoption, items: Sequence[AdoptionItem], candidates: list[Candidate], estate: Estate
) -> None:
    """Propose the candidates in the author's name, and record why each other item is left out."""
    with log.writing():
        if not Adoption.objects.filter(id=adoption.id, state=Adoption.State.READING).exists():
            return
        actor, by_uid = _author(adoption), {item.subject.uid: item for item in items}
        try:
            adoption.change = _propose(actor, adoption, by_uid, candidates, estate)
        except Refusal as refusal:
            adoption.outcome = refusal.message
            for item in items:
                if item.state != AdoptionItem.State.REFUSED:
                    mark_refused(item, [Problem("", "", refusal.code, refusal.message)])
        adoption.state = Adoption.State.PROPOSED if adoption.change else Adoption.State.REFUSED
        adoption.save(update_fields=["state", "outcome", "change"])
        update_rows(items, ["state", "mapping", "problems"])
        entry = log.Entry("adoption.draft", _ref(adoption), change_id=adoption.change_id)
        entry.outcome = "success" if adoption.change else "refused"
        entry.detail = {
            "refused": {_path(i.subject): i.problems[0]["code"] for i in items if i.problems}
        }
        log.record(actor, entry)


def _author(adoption: Adoption) -> Actor:
    origin = adoption.origin
    visitor = Actor(
        "anonymous", source_address=origin["source_address"], request_id=origin["request_id"]
    )
    author = actor_for(adoption.author, visitor, token_id=origin["token_id"])
    return replace(author, issuer_id=UUID(origin["issuer_id"]) if origin["issuer_id"] else None)


def _propose(
    actor: Actor,
    adoption: Adoption,
    items: Mapping[str, AdoptionItem],
    candidates: list[Candidate],
    estate: Estate,
) -> Change | None:
    if actor.token_id and not Token.objects.get(id=actor.token_id).is_usable:
        raise Forbidden("The token that asked for this has been revoked, or has expired.")
    # One object that the plan refuses must not stop the rest, so plan again without it.
    while candidates:
        merger = Merger(adoption.tenant, estate, candidates)
        if not (refusals := merger.refusals or _refused_by_plan(actor, merger)):
            for uid, pin in merger.pins.items():
                items[uid].state, items[uid].mapping = AdoptionItem.State.PROPOSED, pin.mapping
            return proposing.propose(
                actor, merger.proposal, reason=adoption.reason, ticket=adoption.ticket
            )
        for uid, problems in refusals.items():
            mark_refused(items[uid], problems)
        candidates = [candidate for candidate in candidates if candidate.pin.uid not in refusals]
    return None


def _refused_by_plan(actor: Actor, merger: Merger) -> dict[str, list[Problem]]:
    refusals: dict[str, list[Problem]] = {}
    try:
        proposing.preview(actor, merger.proposal())
    except (Refusal, InvalidDocuments) as refusal:
        for problem in refusal.problems:
            for uid in merger.uids_in(problem.document):
                refusals.setdefault(uid, []).append(problem)
    return refusals
