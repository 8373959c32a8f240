"""One mapping of a change that waits for approval, as the subject of its author's editor."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from django.urls import reverse

from portal.actors import Actor
from portal.changes import revising
from portal.changes.edits import REMOVE
from portal.changes.models import Change
from portal.changes.queries import change_for
from portal.changes.secret_choices import Submit
from portal.documents.fields import Ref
from portal.documents.kinds import Document
from portal.refusals import Conflict, NotFound
from portal.tenants.access import tenant_named
from portal.web.editor.controls import Control
from portal.web.editor.mapping_form import mapping_sections
from portal.web.editor.subjects import Subject


@dataclass(frozen=True, slots=True)
class WaitingMapping(Subject):
    change: Change

    @property
    def title(self) -> str:
        return f"Edit the proposed mapping {self.ref.name}"

    @property
    def back(self) -> str:
        return reverse("web:change", args=[self.change.id])

    @property
    def version(self) -> str:
        return self.change.digest

    @property
    def moved(self) -> str:
        return "This change has been edited since you started."

    @property
    def initial(self) -> dict[str, str]:
        return {name: getattr(self.change, name) for name in ("reason", "ticket", "secret")}

    def next_url(self, document: Document) -> str:
        return self.back

    def needs_a_look(self, change: Change) -> bool:
        """Its author expects a review, and an edit can leave the environments that ask for one."""
        return not change.approvals_needed

    def preview(self, actor: Actor, document: Document, base: str) -> Change:
        source = self._source(document)
        return revising.preview(actor, self.change.id, source, digest=base, secret=REMOVE)

    def submitter(self, actor: Actor, document: Callable[[], Document], base: str) -> Submit:
        def submit(
            *, secret: str, reason: str = "", ticket: str = "", dry_run: bool = False
        ) -> Change:
            return revising.revise(
                actor,
                self.change.id,
                self._source(document()),
                digest=base,
                secret=secret,
                reason=reason,
                ticket=ticket,
                dry_run=dry_run,
            )

        return submit

    def _source(self, document: Document) -> str:
        """All of the change's documents, with this one replaced."""
        return "\n---\n".join(
            json.dumps(document.normalised() if old is self.document else old, ensure_ascii=False)
            for old in self.change.documents
        )


def waiting_mapping(actor: Actor, change_id: uuid.UUID, name: str, *, is_open: bool) -> Subject:
    """A form that `is_open` already outlives its change, so that it can say what happened."""
    change = change_for(actor, change_id)
    try:
        revising.require_revisable(actor, change, change.digest)
    except Conflict:
        if not is_open:
            raise
    for document in change.documents:
        if (document["kind"], document["metadata"]["name"]) == ("Mapping", name):
            ref = Ref("Mapping", name, document["metadata"]["tenant"])
            actor.require("editor", ref.tenant)
            grants = tenant_named(actor, ref.tenant).parsed.spec
            sections = mapping_sections(actor, grants, Control("metadata.name", "Name", fixed=True))
            return WaitingMapping(ref, document, 0, sections, grants, change)
    raise NotFound("mapping")
