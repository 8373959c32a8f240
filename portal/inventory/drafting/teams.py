"""Which tenant a namespace goes to."""

import re
from collections.abc import Iterator

from django.db.models import Exists, OuterRef, QuerySet

from portal.fleet.models import Namespace, NamespaceList
from portal.inventory.findings import Assessor, place_of
from portal.inventory.models import UnmanagedSecret
from portal.texts import some_of

_OF_KUBERNETES = ("kubernetes.io/metadata.name", "pod-security.")


def as_name(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:56].strip("-")


def label_names() -> list[str]:
    """Return the labels by which namespaces could be grouped."""
    names = {name for labels in _occupied().values_list("labels", flat=True) for name in labels}
    return sorted(name for name in names if not name.startswith(_OF_KUBERNETES))


def _occupied() -> QuerySet[Namespace]:
    here = {"cluster": OuterRef("cluster"), "namespace": OuterRef("name")}
    return Namespace.objects.filter(Exists(UnmanagedSecret.objects.present().filter(**here)))


class Teams:
    def __init__(self, assessor: Assessor, label: str) -> None:
        self._assessor, self._label = assessor, label
        self._listed = set(
            NamespaceList.objects.exclude(listed_at=None).values_list("pk", flat=True)
        )
        self._values: dict[tuple[str, str], set[str]] = {}
        rows = _occupied().values_list("cluster__environment__name", "name", "labels")
        for environment, namespace, labels in rows if label else ():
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
        elif self._label and row.cluster_id not in self._listed:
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
