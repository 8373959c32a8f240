"""Which tenant a namespace goes to."""

import re
from collections.abc import Iterator

from portal.inventory.findings import Assessor, place_of
from portal.inventory.models import Survey, UnmanagedSecret
from portal.texts import some_of


def as_name(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:56].strip("-")


def label_names() -> list[str]:
    """Return the labels by which namespaces could be grouped."""
    surveys = Survey.objects.values_list("namespace_labels", flat=True)
    return sorted({name for known in surveys if known for some in known.values() for name in some})


class Teams:
    def __init__(self, assessor: Assessor, label: str) -> None:
        self._assessor, self._label = assessor, label
        surveys = Survey.objects.values_list("cluster_id", "namespace_labels")
        self._labels = dict(surveys) if label else {}
        self._values: dict[tuple[str, str], set[str]] = {}
        for cluster_id, environment in Survey.objects.values_list(
            "cluster_id", "cluster__environment__name"
        ):
            for namespace, labels in (self._labels.get(cluster_id) or {}).items():
                if value := as_name(labels.get(label, "")):
                    self._values.setdefault((environment, namespace), set()).add(value)
        self._unread: set[str] = set()
        self._unlabelled: set[str] = set()
        self._disputed: set[str] = set()

    def tenant_of(self, row: UnmanagedSecret) -> str:
        """A namespace has one tenant in an environment, and keeps the one that it has."""
        if owner := self._assessor.owner(row):
            return owner
        values = self._values.get((place_of(row).environment, row.namespace), set())
        if len(values) == 1:
            return next(iter(values))
        if values:
            self._disputed.add(row.namespace)
        elif self._label and self._labels.get(row.cluster_id) is None:
            self._unread.add(row.cluster.name)
        elif self._label:
            self._unlabelled.add(row.namespace)
        return re.sub("-+", "-", row.namespace)

    def notes(self) -> Iterator[str]:
        own = "so each has a tenant of its own name"
        if self._unread:
            yield (
                f"The portal may not list the namespaces of {some_of(self._unread)}, {own}. "
                "Apply the roles on the cluster's Access tab."
            )
        if self._unlabelled:
            yield f"These namespaces lack {self._label}, {own}: {some_of(self._unlabelled)}."
        if self._disputed:
            yield f"Clusters label these namespaces differently, {own}: {some_of(self._disputed)}."
