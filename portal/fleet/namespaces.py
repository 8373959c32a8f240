"""The namespaces that workers have seen, for destinations that follow them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from portal import clock
from portal.documents.places import WILDCARD, Place
from portal.fleet.models import (
    Cluster,
    ClusterStatus,
    Namespace,
    NamespaceList,
    NamespaceRequest,
    full_pass_interval,
)
from portal.jobs.queue import request_job
from portal.policy.estate import Namespaces
from portal.reads import Reads

NAMESPACES_JOB = "namespaces"
ALL = ""  # In a request, in place of a name.

_Labels = dict[str, dict[str, dict[str, str]]]  # By cluster, and then by namespace.


def request_namespaces(cluster_id: UUID, names: Collection[str] = (ALL,)) -> None:
    rows = (NamespaceRequest(cluster_id=cluster_id, name=name) for name in names)
    NamespaceRequest.objects.bulk_create(rows, batch_size=1000)
    request_job(NAMESPACES_JOB, cluster_id)


def current_lists() -> QuerySet[NamespaceList]:
    since = clock.now() - 2 * full_pass_interval() - timedelta(seconds=3 * settings.SYNC_INTERVAL)
    unreachable = ClusterStatus.objects.unreachable().values("cluster_id")
    return NamespaceList.objects.filter(error="", listed_at__gte=since).exclude(pk__in=unreachable)


class StoredNamespaces(Namespaces):
    """Reads only what a pattern can match. With `only`, no namespace of another name is known."""

    def __init__(
        self,
        clusters: Mapping[str, Cluster],
        reads: Reads | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        self._clusters, self._reads, self._only = clusters, reads or Reads(), only
        self._found: dict[str, _Labels] = defaultdict(dict)  # By pattern.

    def on(self, places: list[Place]) -> _Labels:
        if not places:
            return {}
        pattern = places[0].namespace
        found = self._found[pattern]
        if missing := {
            self._clusters[p.cluster].id: p.cluster for p in places if p.cluster not in found
        }:
            found |= {name: {} for name in missing.values()}
            is_prefix = pattern.endswith(WILDCARD)
            named = Q(name__startswith=pattern[:-1]) if is_prefix else Q(name=pattern)
            named &= Q() if self._only is None else Q(name__in=self._only)
            rows = Namespace.objects.filter(named, cluster_id__in=missing, is_terminating=False)
            for row in self._reads.of(rows, "labels"):
                found[missing[row.cluster_id]][row.name] = row.labels
        return found

    def unlisted(self, clusters: Collection[str]) -> list[str]:
        if not clusters:
            return []
        listed = current_lists().filter(cluster__name__in=clusters)
        return sorted(set(clusters).difference(listed.values_list("cluster__name", flat=True)))
