"""The plan that an adoption's dry run made, and proposing exactly that."""

from datetime import timedelta
from uuid import UUID

from portal import clock
from portal.actors import Actor
from portal.audit import log
from portal.changes import proposing
from portal.changes.deciding import one_transaction, require_plan
from portal.changes.edits import Proposal
from portal.changes.models import Change
from portal.documents.fields import Ref
from portal.documents.parsing import parse_document
from portal.documents.problems import InvalidDocuments
from portal.inventory.adopting import author_of, require_role
from portal.inventory.models import Adoption, AdoptionItem
from portal.inventory.queries import adoption_for
from portal.mappings.handover import Handover
from portal.refusals import Conflict, Forbidden, Refusal
from portal.tenants.access import with_current_roles
from portal.texts import some_of

_LIFETIME = timedelta(days=1)  # What it says of the cluster's stores is as old as the dry run.


def planned_change(adoption: Adoption) -> Change:
    """Plan the draft against the present, or raise a Conflict that says why it no longer holds."""
    if adoption.state != Adoption.State.PLANNED:
        message = f"This adoption has no plan to confirm: its state is {adoption.state}."
        raise Conflict(message, code="not-planned")
    if clock.has_lasted(adoption.created_at, _LIFETIME):
        raise _outdated("It is more than a day old.")
    subjects = (item.subject for item in adoption.items.all() if item.mapping)
    if ended := [subject for subject in subjects if subject.ended_at]:
        raise _outdated(f"No longer in the inventory: {some_of(ended)}.")
    try:
        change = proposing.preview(
            author_of(adoption), _proposal(adoption), reason=adoption.reason, ticket=adoption.ticket
        )
    except (Refusal, InvalidDocuments) as obstacle:
        raise _outdated(str(obstacle)) from None
    if change.digest != adoption.draft["digest"]:
        raise _outdated("A mapping or backend that it was based on has changed.")
    return change


def _outdated(why: str) -> Conflict:
    return Conflict(f"This plan no longer holds. {why} Plan it again.", code="plan-outdated")


def _proposal(adoption: Adoption) -> Proposal:
    return Proposal(
        [parse_document(document) for document in adoption.draft["documents"]],
        [Ref(**ref) for ref in adoption.draft["removals"]],
        handover=Handover.from_json(adoption.draft["handover"]),
    )


def require_author(actor: Actor, adoption: Adoption) -> None:
    if actor.id != adoption.author_id:
        raise Forbidden("Only whoever asked for an adoption confirms its plan.")


def confirm_adoption(
    actor: Actor, adoption_id: UUID, *, plan_digest: str = "", reason: str = "", ticket: str = ""
) -> Change:
    """Propose what the dry run planned. Where no approval is needed, that commits it."""
    subject = Ref("Adoption", str(adoption_id))
    with (
        log.attempt(actor, "adoption.confirm", subject) as entry,
        one_transaction(adoption_for(actor, adoption_id).tenant),
    ):
        adoption = adoption_for(actor, adoption_id)
        entry.subject = adoption.ref
        require_author(actor, adoption)
        require_role(with_current_roles(actor), adoption)
        require_plan(planned_change(adoption), plan_digest)
        change = proposing.propose(
            actor,
            _proposal(adoption),
            reason=reason or adoption.reason,
            ticket=ticket or adoption.ticket,
        )
        adoption.state, adoption.change, adoption.draft = Adoption.State.PROPOSED, change, {}
        adoption.save(update_fields=["state", "change", "draft"])
        adoption.items.exclude(mapping="").update(state=AdoptionItem.State.PROPOSED)
        entry.change_id, entry.detail = change.id, {"digest": change.digest}
        log.record(actor, entry)
    return change
