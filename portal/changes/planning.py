"""From a proposal to a checked plan: its edits, its effect on deliveries, its rule and digest."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property

from django.db.models import Q

from portal.accounts.models import AdministrationState
from portal.changes import checks
from portal.changes.edits import KEEP, Edit, Proposal, Workspace, backend_base
from portal.changes.models import Change
from portal.documents.canonical import Json, digest_of
from portal.documents.fields import Ref
from portal.documents.mapping import MappingDocument
from portal.documents.parsing import parse_document
from portal.mappings.handover import Handover, hand_over
from portal.mappings.models import Delivery, HeldObject, Mapping
from portal.mappings.planning import DeliveryPlanner, place_of
from portal.mappings.steps import Step, Subject
from portal.operators.cautions import tenants_affected
from portal.policy.requirements import Requirement, all_of, requirement_in
from portal.policy.revocations import revoked_among
from portal.policy.widening import widenings, widenings_since_removal
from portal.refusals import Conflict, NotFound
from portal.tenants.models import Tenant


@dataclass
class Plan:
    workspace: Workspace
    steps: list[Step]
    held_objects: list[HeldObject]

    @property
    def edits(self) -> list[Edit]:
        return self.workspace.edits

    @property
    def is_empty(self) -> bool:
        return not (self.edits or self.steps or self.held_objects)

    @property
    def secret(self) -> str:
        return self.workspace.proposal.secret or KEEP

    @property
    def visible_steps(self) -> list[Step]:
        # Freeing a name can unblock another tenant's delivery, which is not this tenant's business.
        tenant = self.workspace.tenant
        return [s for s in self.steps if tenant is None or s.delivery.tenant_id == tenant.id]

    def _mapping_documents(self) -> Iterator[MappingDocument]:
        for edit in self.workspace.edits_of("Mapping"):
            for document in (checks.previous_mapping(edit), edit.document):
                if isinstance(document, MappingDocument):
                    yield document

    @cached_property
    def flags(self) -> list[str]:
        """The ways in which this widens access or weakens a rule."""
        if self.workspace.tenant:
            return []
        reserved = self.workspace.estate.reserved_namespaces
        flags = (
            f"{edit.ref} {how}."
            for edit in self.edits
            for how in (
                *widenings(edit.previous, edit.document, reserved),
                *widenings_since_removal(edit.predecessor, edit.document),
            )
        )
        return list(dict.fromkeys(flags))

    @cached_property
    def requirement(self) -> Requirement:
        """The rules of all environments that mappings touch, before or after."""
        estate, tenant = self.workspace.estate, self.workspace.tenant
        if tenant is None:
            needs_two = bool(self.flags) and AdministrationState.get().two_person
            return Requirement(quorum=int(needs_two), second_admin=needs_two)
        touched = {e for document in self._mapping_documents() for e in document.spec.environments}
        touched.update(step.place.environment for step in self.steps if step.subject.edited)
        return all_of(requirement_in(estate, tenant.name, name) for name in touched)

    @property
    def rule(self) -> Json:
        return self.requirement.as_json()

    @cached_property
    def content(self) -> Json:
        """What an approval is an approval of, under the names of a Change's fields."""
        proposal, backends = self.workspace.proposal, self.workspace.estate.backends
        bases: Json = {str(edit.ref): edit.base for edit in self.edits}
        named = {
            e.document.spec.backend for e in self.edits if isinstance(e.document, MappingDocument)
        }
        for name in named:
            bases |= backend_base(name, backends.get(name))
        return {
            "documents": [edit.after for edit in self.edits if edit.after],
            "removals": [asdict(ref) for ref in sorted(proposal.removals)],
            "secret": self.secret if self.workspace.tenant else proposal.secret,
            "credentials": {e.credential_key: str(e.credential_id) for e in self.edits if e.token},
            "bases": bases,
        } | ({"handover": proposal.handover.as_json()} if proposal.handover else {})

    @cached_property
    def digest(self) -> str:
        return digest_of(self.content)


def build_plan(proposal: Proposal, tenant: Tenant | None) -> Plan:
    workspace = Workspace(proposal, tenant)
    if workspace.edits:
        checks.check_documents(workspace)
    steps = _delivery_steps(workspace, list(_ended_by_hand(workspace)))
    hand_over(proposal.handover, steps)
    checks.check_names(steps)
    checks.check_deletions(steps, proposal.secret)
    return Plan(workspace, steps, list(_held_objects(proposal)))


def replan(change: Change) -> Plan:
    """Plan a stored change against the present. Its content must still have the same digest."""
    documents = [parse_document(document) for document in change.documents]
    removals = [Ref(**ref) for ref in change.removals]
    proposal = Proposal(
        documents,
        removals,
        change.secret,
        credentials=change.credentials,
        handover=Handover.from_json(change.handover),
        has_waited=True,
    )
    plan = build_plan(proposal, change.reviewing_tenant)
    if plan.digest != change.digest:
        raise Conflict("What it was based on has changed. Propose it again.")
    return plan


def _changed(workspace: Workspace, kind: str, *paths: tuple[str, str]) -> set[str]:
    """Return the names of a kind that are new, removed, or differ in one of the fields."""

    def fields(document: Json | None) -> list[object] | None:
        return [document.get(part, {}).get(name) for part, name in paths] if document else None

    return {e.ref.name for e in workspace.edits_of(kind) if fields(e.before) != fields(e.after)}


def _delivery_steps(workspace: Workspace, ended_by_hand: list[Step]) -> list[Step]:
    clusters = _changed(workspace, "Cluster", ("metadata", "labels"), ("spec", "environment"))
    tenants = _changed(workspace, "Tenant", ("spec", "namespaces"), ("spec", "backends"))
    backends = {edit.ref.name for edit in workspace.edits_of("Backend") if edit.before}
    # Their deliveries are blocked or let through. None ends, since their grants have not changed.
    neighbours = {
        name
        for edit in (*workspace.edits_of("Cluster"), *workspace.edits_of("OperatorProfile"))
        for name in tenants_affected(workspace.estate, edit.previous, edit.document)
    }
    subjects = {
        edit.record.id: Subject(edit.record, edit.document, edit.base + 1, edited=True)
        for edit in workspace.edits_of("Mapping")
        if edit.document is None or isinstance(edit.document, MappingDocument)
    }

    if not (clusters or tenants or neighbours or backends or subjects or ended_by_hand):
        return []

    mappings = Mapping.objects.live().select_related("tenant")
    if not clusters:
        # A contested name may have come free.
        contested = Delivery.objects.wanted().filter(contested=True).values("mapping_id")
        restarting = {
            s.delivery.mapping_id
            for s in ended_by_hand
            if s.delivery.granted and s.delivery.selected
        }
        mappings = mappings.filter(
            Q(id__in=contested)
            | Q(id__in=restarting)
            | Q(tenant__name__in=tenants | neighbours)
            | Q(backend__name__in=backends)
        )
    for mapping in mappings.order_by("tenant__name", "name"):
        if mapping.id not in subjects:
            subjects[mapping.id] = Subject(mapping, mapping.parsed, mapping.revision, edited=False)
            if mapping.tenant.name not in workspace.estate.tenants:
                workspace.estate.tenants[mapping.tenant.name] = mapping.tenant.parsed.spec

    planner = DeliveryPlanner(
        workspace.estate,
        workspace.clusters,
        workspace.backends,
        changed_clusters=clusters,
        changed_tenants=tenants,
        secret_was_chosen=bool(workspace.proposal.secret),
    )
    only_clusters = clusters if clusters and not (tenants or neighbours or backends) else None
    return planner.plan(list(subjects.values()), only_clusters, ended_by_hand)


def _ended_by_hand(workspace: Workspace) -> Iterator[Step]:
    deliveries = Delivery.objects.wanted().select_related("mapping__tenant", "cluster", "backend")
    for ref in workspace.proposal.removals:
        if ref.kind == "Delivery":
            delivery = deliveries.filter(id=int(ref.name)).first()
            if delivery is None:
                raise NotFound("delivery")
            place = place_of(delivery, delivery.cluster)
            is_wanted = delivery.granted and delivery.selected and not workspace.proposal.revokes
            if is_wanted and not _holds_revoked_key(workspace, delivery, place.environment):
                raise Conflict(
                    "Its mapping still wants this delivery. Drop the destination there instead."
                )
            subject = Subject(delivery.mapping, None, delivery.revision, edited=False)
            yield Step(subject, place, delivery, ends=True)


def _holds_revoked_key(workspace: Workspace, delivery: Delivery, environment: str) -> bool:
    backends = workspace.estate.backends
    return any(
        name in backends and revoked_among(backends[name], environment, [key])
        for name, key in delivery.exposures.filter(valid_to=None).values_list(
            "backend__name", "key"
        )
    )


def _held_objects(proposal: Proposal) -> Iterator[HeldObject]:
    for ref in proposal.removals:
        if ref.kind == "HeldObject":
            held = HeldObject.objects.filter(id=ref.name, removal=None).first()
            if held is None:
                raise NotFound("held object")
            yield held
