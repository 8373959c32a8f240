"""Asking for objects to be adopted, and proposing what a worker then read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from portal.accounts.models import Token
from portal.actors import Actor
from portal.audit import log
from portal.changes import proposing
from portal.changes.locking import writing_for
from portal.changes.models import Change
from portal.documents.canonical import Json
from portal.documents.problems import InvalidDocuments, Problem
from portal.inventory.candidates import Candidate
from portal.inventory.findings import Assessor
from portal.inventory.merging import Merger
from portal.inventory.models import Adoption, AdoptionItem, UnmanagedSecret
from portal.inventory.queries import secrets_for
from portal.inventory.wakeups import ADOPTION_JOB
from portal.jobs.queue import request_job
from portal.policy.estate import Estate
from portal.records import update_rows
from portal.refusals import Conflict, Forbidden, Invalid, NotFound, Refusal, TooLarge
from portal.tenants.access import actor_for, tenant_named, with_current_roles
from portal.tenants.models import Tenant
from portal.texts import accepted_text, some_of

MAX_OBJECTS = 500
_MOST_PROBLEMS = 10
_DRAFT_FIELDS = ("documents", "removals", "handover", "digest", "plan_digest")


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
    whole_environments: bool = False,
    reason: str = "",
    ticket: str = "",
    dry_run: bool = False,
) -> Adoption:
    """A dry run ends as `planned`, and proposes nothing until its author confirms that plan."""
    with log.attempt(actor, "adoption.request") as entry, log.writing():
        actor = with_current_roles(actor)
        if not dry_run:
            actor.require_writable()
        tenant, rows = selection(actor, ids)
        if backend and backend not in {grant.name for grant in tenant.parsed.spec.backends}:
            message = "The tenant has no grant on this backend."
            raise Invalid(problems=[Problem("", "backend", "backend-not-granted", message)])
        adoption = Adoption.objects.create(
            tenant=tenant,
            author_id=actor.user_id,
            origin=origin_of(actor),
            backend=backend,
            confirms_tracked=confirm_tracked,
            whole_environments=whole_environments,
            dry_run=dry_run,
            reason=accepted_text(reason, "reason"),
            ticket=accepted_text(ticket, "ticket", limit=200),
        )
        AdoptionItem.objects.bulk_create(AdoptionItem(adoption=adoption, subject=r) for r in rows)
        entry.subject, entry.reason = adoption.ref, adoption.reason
        entry.detail = {
            "objects": [row.path for row in rows],
            "backend": backend,
            "confirms_tracked": confirm_tracked,
        }
        options = {"dry_run": dry_run, "whole_environments": whole_environments}
        entry.detail |= {name: True for name, is_set in options.items() if is_set}
        log.record(actor, entry)
        request_job(ADOPTION_JOB, adoption.id)
    return adoption


def origin_of(actor: Actor) -> Json:
    return {
        "token_id": actor.token_id,
        "issuer_id": str(actor.issuer_id or ""),
        "source_address": actor.source_address,
        "request_id": actor.request_id,
    }


def mark_refused(item: AdoptionItem, problems: Iterable[Problem]) -> None:
    item.state, item.mapping = AdoptionItem.State.REFUSED, ""
    item.problems = [replace(p, document="").as_dict() for p in problems][:_MOST_PROBLEMS]


def conclude(
    adoption: Adoption, items: Sequence[AdoptionItem], candidates: list[Candidate], estate: Estate
) -> None:
    """Propose the candidates in the author's name, and record why each other item is left out."""
    with writing_for(adoption.tenant):
        if not Adoption.objects.filter(id=adoption.id, state=Adoption.State.READING).exists():
            return
        actor, by_uid = author_of(adoption), {item.subject.uid: item for item in items}
        change = None
        try:
            change = _propose(actor, adoption, by_uid, candidates, estate)
        except Refusal as refusal:
            adoption.outcome = refusal.message
            for item in items:
                if item.state != AdoptionItem.State.REFUSED:
                    mark_refused(item, [Problem("", "", refusal.code, refusal.message)])
        if change is None:
            adoption.state = Adoption.State.REFUSED
        elif adoption.dry_run:
            adoption.state = Adoption.State.PLANNED
            adoption.draft = {name: getattr(change, name) for name in _DRAFT_FIELDS}
            adoption.draft["approvals"] = change.approvals_needed
        else:
            adoption.state, adoption.change = Adoption.State.PROPOSED, change
        adoption.save(update_fields=["state", "outcome", "change", "draft"])
        update_rows(items, ["state", "mapping", "problems"])
        entry = log.Entry("adoption.draft", adoption.ref, change_id=adoption.change_id)
        entry.outcome = "success" if change else "refused"
        entry.detail = {
            "refused": {i.subject.path: i.problems[0]["code"] for i in items if i.problems}
        }
        log.record(actor, entry)


def author_of(adoption: Adoption) -> Actor:
    origin = adoption.origin
    visitor = Actor(
        "anonymous", source_address=origin["source_address"], request_id=origin["request_id"]
    )
    author = actor_for(adoption.author, visitor, token_id=origin["token_id"])
    return replace(author, issuer_id=UUID(origin["issuer_id"]) if origin["issuer_id"] else None)


def require_usable_token(adoption: Adoption) -> None:
    if (token := adoption.origin["token_id"]) and not Token.objects.get(id=token).is_usable:
        raise Forbidden("The token that asked for this has been revoked, or has expired.")


def require_role(actor: Actor, adoption: Adoption) -> None:
    """An admin needs no role in the tenant, but then cannot move an object to another store."""
    if adoption.bulk_id:
        actor.require_platform_admin()
    else:
        actor.require("editor", adoption.tenant.name)


def _propose(
    actor: Actor,
    adoption: Adoption,
    items: Mapping[str, AdoptionItem],
    candidates: list[Candidate],
    estate: Estate,
) -> Change | None:
    require_usable_token(adoption)
    require_role(actor, adoption)
    # One object that the plan refuses must not stop the rest, so plan again without it.
    while candidates:
        merger = Merger(
            adoption.tenant, estate, candidates, whole_environments=adoption.whole_environments
        )
        if not (refusals := merger.refusals or _refused_by_plan(actor, merger)):
            state = AdoptionItem.State.READ if adoption.dry_run else AdoptionItem.State.PROPOSED
            for uid, pin in merger.pins.items():
                items[uid].state, items[uid].mapping = state, pin.mapping
            return proposing.propose(
                actor,
                merger.proposal,
                reason=adoption.reason,
                ticket=adoption.ticket,
                dry_run=adoption.dry_run,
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
