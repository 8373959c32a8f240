"""Deliveries into a namespace that their cluster's `namespaces` leave out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from portal.changes.edits import Workspace
from portal.documents.platform import ClusterDocument
from portal.documents.problems import Problem
from portal.mappings.steps import Step
from portal.texts import some_of


def scope_warnings(workspace: Workspace, steps: Sequence[Step]) -> Iterator[Problem]:
    """Warn of a cluster's edit. A mapping's edit is warned of at its destination."""
    edits = [
        (edit, edit.document.spec.namespaces)
        for edit in workspace.edits
        if isinstance(edit.document, ClusterDocument) and edit.document.spec.namespaces
    ]
    planned: dict[str, set[str]] = defaultdict(set)
    for step in steps if edits else ():
        if not step.ends:
            planned[step.place.cluster].add(step.place.namespace)
    for edit, namespaces in edits:
        wanted = planned[edit.ref.name]
        if edit.before:
            staying = edit.record.deliveries.wanted()
            wanted.update(staying.values_list("namespace", flat=True).distinct())
        if left_out := sorted(wanted.difference(namespaces)):
            message = (
                f"Mappings deliver to {some_of(left_out)} on this cluster, which its namespaces "
                "leave out. The portal can neither write nor remove anything there."
            )
            yield Problem(str(edit.ref), "spec.namespaces", "out-of-scope", message)
