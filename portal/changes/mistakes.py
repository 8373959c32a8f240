"""Flags on mappings that a new proposal would be refused for, and that are let be."""

from collections.abc import Iterator

from portal.changes.edits import Workspace
from portal.documents.mapping import MappingDocument
from portal.documents.problems import Problem
from portal.fleet.models import Backend
from portal.mappings.models import Mapping
from portal.policy.mistakes import mistakes_through


def mistakes_of(mapping: Mapping) -> list[Problem]:
    if mapping.removed_at:
        return []
    backends = [mapping.backend] if mapping.backend else []
    if mapping.other_backends:
        backends += Backend.objects.filter(name__in=mapping.parsed.spec.backends)
    return mistakes_through(
        mapping.parsed, {b.name: b.document["spec"]["provider"] for b in backends}
    )


def mistake_warnings(workspace: Workspace) -> Iterator[Problem]:
    """What passed the checks with a mistake is unchanged, only narrowed, or has waited."""
    providers = {name: spec.provider for name, spec in workspace.estate.backends.items()}
    for document in workspace.proposal.documents:
        if isinstance(document, MappingDocument):
            yield from mistakes_through(document, providers)
