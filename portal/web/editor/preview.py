"""What a mapping would become, shown while it is typed. Nothing is stored or recorded."""

from dataclasses import dataclass

from portal.actors import Actor
from portal.changes import proposing
from portal.changes.edits import REMOVE, Proposal, Workspace
from portal.changes.models import Change
from portal.changes.notes import is_note
from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.fleet.queries import backends_for, clusters_for
from portal.policy.delivering import render
from portal.tenants.access import tenant_named


@dataclass(frozen=True, slots=True)
class Preview:
    change: Change
    places: list[Place]
    manifest: Json | None  # For the first of the places.

    @property
    def clusters(self) -> list[str]:
        return sorted({place.cluster for place in self.places})

    @property
    def namespaces(self) -> set[str]:
        return {place.namespace for place in self.places}

    @property
    def warnings(self) -> list[Json]:
        # Whether Secrets go is asked later, so the warnings of that choice would mislead here.
        undecided = ("removes-secret", "secret-stays")
        return [warning for warning in self.change.warnings if warning["code"] not in undecided]

    @property
    def verdict(self) -> str:
        codes = {warning["code"] for warning in self.warnings}
        if not all(map(is_note, codes)):
            return "warning"
        return "unchecked" if "keys-unchecked" in codes else "valid"

    @property
    def ends_deliveries(self) -> bool:
        return any(entry["action"] == "end" for entry in self.change.plan["deliveries"])


def preview_mapping(actor: Actor, document: MappingDocument, base_revision: int) -> Preview:
    proposal = Proposal([document], secret=REMOVE, base_revision=base_revision)
    return preview_of(actor, document, proposing.preview(actor, proposal))


def preview_of(actor: Actor, document: MappingDocument, change: Change) -> Preview:
    tenant = tenant_named(actor, document.metadata.tenant)
    estate = Workspace(Proposal([document]), tenant).estate
    visible = list(clusters_for(actor).filter(removed_at=None).values_list("name", flat=True))
    places = estate.reached(document, set(visible))
    if not places or document.spec.named_backends - {b.name for b in backends_for(actor)}:
        return Preview(change, places, None)
    place = places[0]
    manifest = {
        "apiVersion": f"{ESO_GROUP}/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": document.external_secret_name, "namespace": place.namespace},
        "spec": render(estate, document, place).spec,
    }
    return Preview(change, places, manifest)
