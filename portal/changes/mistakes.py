"""Flags on mappings that a new proposal would be refused for, and that are let be."""

from collections.abc import Iterator

from portal.changes.edits import Workspace
from portal.documents.mapping import MappingDocument
from portal.documents.problems import Problem
from portal.mappings.models import Mapping
from portal.policy.mistakes import mistakes_in


def mistakes_of(mapping: Mapping) -> list[Problem]:
    if mapping.removed_at:
        return []
    return mistakes_in(mapping.parsed, mapping.backend.document["spec"]["provider"])


def mistake_warnings(workspace: Workspace) -> Iterator[Problem]:
    """What passed the checks with a mistake is unchanged, only narrowed, or has waited."""
    for document in workspace.proposal.documents:
        if isinstance(document, MappingDocument):
            backend = workspace.estate.backends.get(document.spec.backend)
            yield from mistakes_in(document, backend.provider if backend else None)
