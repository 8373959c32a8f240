"""What a pass is asked to look at, and the deliveries that those names bear on."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Q, Sum

from portal import clock
from portal.fleet.models import ClusterStatus, PassRequest, Watch, full_pass_interval
from portal.fleet.wakeups import MOST_NAMED
from portal.mappings.models import Delivery, HeldObject, Tally
from portal.mappings.models.deliveries import ASTRAY
from portal.mappings.records import DeliveryRecord
from syncapp.reconcile.leases import Lease, LeaseLost
from syncapp.reconcile.records import load_deliveries

Name = tuple[str, str]  # A namespace and a name.

_FEW = 10  # For more, one list of a small cluster is cheaper than a call for each.


@dataclass(frozen=True)
class Focus:
    """Without `names`, the whole cluster."""

    requests: int
    api_version: str
    is_watched: bool
    asked: dict[int, Name]  # The cluster's requests, due or not, by id.
    names: Collection[Name] = ()
    deliveries: Collection[DeliveryRecord] = ()


def load_focus(lease: Lease, may_narrow: bool) -> Focus:
    status = lease.row.defer("stores").first()
    if status is None:
        raise LeaseLost
    is_watched = Watch.objects.live().filter(pk=status.pk).exists()
    rows = list(PassRequest.objects.filter(cluster_id=status.pk))
    asked = {row.id: (row.namespace, row.name) for row in rows}
    whole, now = Focus(status.requests, status.api_version, is_watched, asked), clock.now()
    due = {asked[row.id] for row in rows if row.due_at <= now}
    if may_narrow and due and not _needs_full_pass(status) and (found := _with_rivals(status, due)):
        return Focus(status.requests, status.api_version, is_watched, asked, *found)
    return whole


def _needs_full_pass(status: ClusterStatus) -> bool:
    at = status.full_pass_at
    is_due = at is None or at <= clock.now() or clock.is_ahead(at, by=full_pass_interval())
    return (
        is_due or bool(status.error) or not status.api_version or clock.is_ahead(status.known_since)
    )


def _size_of(status: ClusterStatus) -> int:
    tallies = Tally.objects.filter(cluster_id=status.pk)
    return int(tallies.aggregate(size=Sum("count", default=0))["size"])


def _with_rivals(
    status: ClusterStatus, names: set[Name]
) -> tuple[set[Name], list[DeliveryRecord]] | None:
    """Add each delivery whose object may have one of the names or Secrets. None if too many."""
    namespaces = {namespace for namespace, _ in names}
    if len(names) > _FEW and len(names) > min(MOST_NAMED, _size_of(status) / 4):
        return None
    if HeldObject.objects.filter(cluster_id=status.pk, namespace__in=namespaces).exists():
        return None
    here = Delivery.objects.filter(cluster_id=status.pk, namespace__in=namespaces)
    columns = ("id", "namespace", "name", "secret_name")
    found = set(here.filter(ASTRAY).values_list(*columns)[: MOST_NAMED + 1])
    searched: set[Name] = set()
    while (
        new := (names := names | {(row[1], name) for row in found for name in row[2:]}) - searched
    ):
        if len(found) > MOST_NAMED:
            return None
        some, searched = {name for _, name in new}, searched | new
        named = here.open().filter(Q(name__in=some) | Q(secret_name__in=some))
        rows = named.values_list(*columns)
        found.update(row for row in rows if new & {(row[1], name) for name in row[2:]})
    return names, load_deliveries(Delivery.objects.filter(id__in=[row[0] for row in found]))
