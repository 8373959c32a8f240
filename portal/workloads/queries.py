"""Who uses a Secret, as far as that is known."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, F, Q, QuerySet, Value, When

from portal import clock
from portal.actors import Actor
from portal.mappings.queries import deliveries_for
from portal.workloads.models import Usage, Workload, listing_interval

USED, UNUSED, UNKNOWN = ANSWERS = ("used", "unused", "unknown")
_MOST_READ = 2000  # Deliveries that are summed up on one page.


def _is_fresh(through: str = "") -> Q:
    oldest = clock.now() - 3 * listing_interval()
    return Q((f"{through}cluster__workload_list__listed_at__gte", oldest))


def known_usage() -> QuerySet[Usage]:
    return Usage.objects.filter(_is_fresh("delivery__"))


def with_usage(deliveries: QuerySet[Any]) -> QuerySet[Any]:
    """Add `use`, which is one of ANSWERS, and the `workloads` and `listed_at` behind it."""
    is_known = _is_fresh() & Q(usage__secret_name=F("secret_name"))
    use = Case(
        When(is_known, usage__is_used=True, then=Value(USED)),
        When(is_known, then=Value(UNUSED)),
        default=Value(UNKNOWN),
    )
    annotated: QuerySet[Any] = deliveries.annotate(
        use=use,
        workloads=Case(When(is_known, then=F("usage__workloads"))),
        listed_at=F("cluster__workload_list__listed_at"),
    )
    return annotated


def uses_for(actor: Actor) -> QuerySet[Any]:
    delivered = deliveries_for(actor).filter(removal=None, unreleased=False)
    return with_usage(delivered.defer("spec", "keys", "cluster__document")).order_by("id")


@dataclass(frozen=True)
class Consumer:
    """One workload, on every cluster where it uses the same of a Secret."""

    namespace: str
    workload: Workload
    clusters: list[str]


@dataclass(frozen=True)
class Summary:
    users: list[Consumer]
    unused_on: list[str]
    unknown_on: list[str]
    is_partial: bool


def summary_of(deliveries: QuerySet[Any]) -> Summary:
    rows = with_usage(deliveries.filter(ended_at=None, unreleased=False)).order_by("id")
    found = list(rows.values_list("cluster__name", "namespace", "use", "workloads")[:_MOST_READ])
    users: dict[str, Consumer] = {}
    clusters = defaultdict(set)
    for cluster, namespace, use, workloads in found:
        clusters[use].add(cluster)
        for workload in workloads or ():
            key = f"{namespace} {workload['kind']} {workload['name']} {workload}"
            users.setdefault(key, Consumer(namespace, workload, [])).clusters.append(cluster)
    return Summary(
        [users[key] for key in sorted(users)],
        sorted(clusters[UNUSED] - clusters[USED]),
        sorted(clusters[UNKNOWN]),
        len(found) == _MOST_READ,
    )
