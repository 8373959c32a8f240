"""The portal's own documents among imported files, sorted into the changes that they make."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, SecretStr

from portal.actors import Actor
from portal.audit import log
from portal.changes.estates import stored_estate
from portal.convert.batch import Files, is_own_document
from portal.convert.reading import documents_in
from portal.documents.diffs import to_yaml_stream
from portal.documents.fields import API_VERSION
from portal.documents.kinds import Document
from portal.documents.loading import Expansion, decoded, is_empty_list
from portal.documents.mapping import MappingDocument
from portal.documents.parsing import parse_document
from portal.documents.problems import InvalidDocuments, Problem
from portal.mappings.queries import mappings_for
from portal.policy.pasted import pasted_credentials
from portal.texts import counted
from portal.transfer.live_objects import LiveObjects

CREDENTIAL_ADVICE = "Import keeps no credential. Give it on the cluster's or the backend's page."


@dataclass(frozen=True, slots=True)
class Part:
    """What one change can hold: a tenant's mappings, or without a tenant the platform's."""

    tenant: str
    documents: list[Document]
    may_propose: bool

    @property
    def title(self) -> str:
        if self.tenant:
            return f"{counted(len(self.documents), 'mapping')} of {self.tenant}"
        return counted(len(self.documents), "platform document")

    @property
    def yaml(self) -> str:
        return to_yaml_stream(document.normalised() for document in self.documents)


@dataclass
class OwnDocuments:
    parts: list[Part] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    adoptable: list[int] = field(default_factory=list)


def own_documents_in(actor: Actor, files: Files) -> OwnDocuments | None:
    """Propose nothing. Return None for an input that is another tool's."""
    with log.attempt(actor, "import.convert"):
        sources, expansion = list(files), Expansion()
        if sources and all(is_empty_list(content) for _, content in sources):
            return OwnDocuments()
        if not any(_may_be_own(content) for _, content in sources):
            return None
        values = [
            (name, position, value)
            for name, content in sources
            for position, value in enumerate(documents_in(name, content, expansion), start=1)
        ]
        if not any(is_own_document(value) for *_, value in values):
            return None
        found = OwnDocuments()
        by_tenant = defaultdict(list)
        for document in _parsed(actor, values, found):
            by_tenant[document.ref.tenant].append(document)
        for tenant, documents in sorted(by_tenant.items()):
            may_propose = actor.holds("editor", tenant) if tenant else actor.is_platform_admin
            if tenant and may_propose:
                documents = _not_live(actor, tenant, documents, found)
            if documents:
                found.parts.append(Part(tenant, documents, may_propose))
        return found


def _may_be_own(content: bytes | str) -> bool:
    """Spare other tools' files, which can be large, from being parsed twice."""
    try:
        return API_VERSION.partition("/")[0] in decoded(content)
    except InvalidDocuments:
        return False


def _parsed(
    actor: Actor, values: list[tuple[str, int, Any]], found: OwnDocuments
) -> Iterator[Document]:
    others = 0
    for file, position, value in values:
        if isinstance(value, Problem):
            found.problems.append(value)
        elif not is_own_document(value):
            others += 1
        else:
            try:
                document = _screened(actor, parse_document(value, position))
            except InvalidDocuments as error:
                placed = (replace(p, document=f"{file}: {p.document}") for p in error.problems)
                found.problems += placed
                continue
            if holds_credential(document):
                note = Problem(str(document.ref), "", "credential-left-out", CREDENTIAL_ADVICE)
                found.notes.append(note)
            yield document
    if others:
        message = (
            f"Left out: {counted(others, 'document')} of other tools. Import those separately."
        )
        found.notes.append(Problem("", "", "skipped", message))


def _screened(actor: Actor, document: Document) -> Document:
    """The page shows the text again, so refuse now what the plan would."""
    if isinstance(document, MappingDocument) and any(pasted_credentials(None, document)):
        ref = document.ref
        stored = mappings_for(actor).filter(tenant__name=ref.tenant, name=ref.name).first()
        if findings := list(pasted_credentials(stored.parsed if stored else None, document)):
            raise InvalidDocuments(Problem(str(ref), *finding) for finding in findings)
    return document


def _not_live(
    actor: Actor, tenant: str, documents: list[Document], found: OwnDocuments
) -> list[Document]:
    """A stored mapping shows a taken name on its own page, and must still apply back."""
    live, kept = LiveObjects(actor, stored_estate(), tenant), []
    stored = set(mappings_for(actor).filter(tenant__name=tenant).values_list("name", flat=True))
    for document in documents:
        is_new = document.metadata.name not in stored
        if is_new and isinstance(document, MappingDocument) and (met := live.problems(document)):
            found.problems += met
        else:
            kept.append(document)
    # One adoption takes one tenant's objects.
    found.adoptable = found.adoptable or sorted(live.met)
    return kept


def holds_credential(value: object) -> bool:
    """Tell whether a document, or a part of one, has a write-only field that is set."""
    if isinstance(value, BaseModel | dict):
        return any(map(holds_credential, dict(value).values()))
    return isinstance(value, SecretStr)
