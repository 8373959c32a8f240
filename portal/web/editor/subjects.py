"""What an editor page is about: a stored document or a new one, and its form."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from portal.actors import Actor
from portal.changes import proposing
from portal.changes.edits import REMOVE, Proposal
from portal.changes.models import Change
from portal.changes.queries import record_for
from portal.changes.secret_choices import Submit
from portal.documents.canonical import Json
from portal.documents.fields import API_VERSION, Ref
from portal.documents.kinds import KINDS, Document
from portal.documents.parsing import parse_document
from portal.documents.platform import TenantSpec
from portal.documents.platform.administration import ADMINISTRATION_NAME
from portal.documents.problems import InvalidDocuments, Problem
from portal.refusals import NotFound
from portal.tenants.access import tenant_named
from portal.texts import noun
from portal.web.confirming import submitter
from portal.web.editor.controls import Control, Misfit, Section
from portal.web.editor.mapping_form import blank_mapping, mapping_sections
from portal.web.links import list_url, named, url_of


@dataclass(frozen=True, slots=True)
class Subject:
    ref: Ref  # Without a name if the document is new.
    document: Json
    revision: int
    sections: list[Section]
    grants: TenantSpec | None

    @property
    def is_new(self) -> bool:
        return not self.ref.name

    @property
    def title(self) -> str:
        if not self.is_new:
            return f"Edit {named(self.ref)}"
        is_the_only_one = self.ref.kind == "Administration"
        return "Set up the administration" if is_the_only_one else f"New {noun(self.ref.kind)}"

    @property
    def has_yaml_tab(self) -> bool:
        # Text that does not parse would have to be shown again, with the credential in it.
        return not KINDS[self.ref.kind].has_credential

    @property
    def back(self) -> str:
        return list_url(self.ref.kind) if self.is_new else url_of(self.ref)

    @property
    def version(self) -> str:
        """What a form starts from. Saving it is refused once this has moved."""
        return str(self.revision)

    @property
    def moved(self) -> str:
        return f"{self.ref} is at revision {self.revision} now, which is not what you started from."

    @property
    def initial(self) -> dict[str, str]:
        """The form's fields that are no part of the document."""
        return {}

    def next_url(self, document: Document) -> str:
        return url_of(document.ref)

    def needs_a_look(self, change: Change) -> bool:
        return False

    def preview(self, actor: Actor, document: Document, base: str) -> Change:
        return proposing.preview(actor, Proposal([document], (), REMOVE, _revision(base)))

    def submitter(self, actor: Actor, document: Callable[[], Document], base: str) -> Submit:
        revision = _revision(base)
        return submitter(actor, lambda secret: Proposal([document()], (), secret, revision))

    def parse(self, value: object) -> Document:
        """Parse what was edited, and make sure that it is still this page's document."""
        document = parse_document(value)
        for field, found, expected in (
            ("kind", document.ref.kind, self.ref.kind),
            ("metadata.tenant", document.ref.tenant, self.ref.tenant),
            ("metadata.name", document.ref.name, self.ref.name or document.ref.name),
        ):
            if found != expected:
                message = f"On this page it stays {expected}."
                raise InvalidDocuments([Problem("", field, "immutable-field", message)])
        return document


def _revision(base: str) -> int:
    try:
        return int(base)
    except ValueError:
        raise Misfit from None


def subject_for(actor: Actor, ref: Ref) -> Subject:
    record = record_for(actor, ref) if ref.name else None
    if record and record.removed_at:
        raise NotFound(noun(ref.kind))
    name = Control("metadata.name", "Name", fixed=record is not None)
    blank: Json = {"apiVersion": API_VERSION, "kind": ref.kind}
    grants = None
    if ref.kind == "Mapping":
        actor.require("editor", ref.tenant)
        grants = tenant_named(actor, ref.tenant).parsed.spec
        sections = mapping_sections(actor, grants, name)
        blank |= {"metadata": {"tenant": ref.tenant}, "spec": blank_mapping(grants)}
    else:
        if not (ref.kind == "Tenant" and actor.holds("owner", ref.name)):
            actor.require_platform_admin()
        sections = resolve_name(KINDS[ref.kind].form_path)(actor, name)
        if ref.kind == "Administration":
            blank["metadata"] = {"name": ADMINISTRATION_NAME}
    document, revision = (record.document, record.revision) if record else (blank, 0)
    return Subject(ref, document, revision, sections, grants)
