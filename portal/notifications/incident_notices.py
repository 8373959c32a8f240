"""How incidents are put into words."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import islice

from portal.fleet.errors import explain_cluster_error
from portal.fleet.models import ClusterStatus
from portal.mappings.states import EXPLANATIONS, Cause
from portal.notifications.incidents import Place
from portal.notifications.outbox import Notice
from portal.texts import counted, some_of

FAILING = "delivery.failing"
RECOVERED = "delivery.recovered"

_MOST_LINES = 10
_MOST_IN_DATA = 100


def failing(places: dict[Place, int]) -> Notice:
    def describe(cluster: str, cause: str, group: list[Place]) -> str:
        count = counted(sum(places[place] for place in group), "delivery", "deliveries")
        return f"{count}{_of(group)}. {_advice(cluster, cause)}"

    is_outage = all(place.cause == Cause.NOT_OBSERVED for place in places)
    headline = "The portal cannot reach" if is_outage else "Deliveries are failing in"
    return _notice(FAILING, headline, places, describe)


def recovered(places: list[Place], still_failing: Collection[Place]) -> Notice:
    def describe(cluster: str, cause: str, group: list[Place]) -> str:
        is_outage = cause == Cause.NOT_OBSERVED
        news = "Reachable again." if is_outage else f"No more {cause} in deliveries{_of(group)}."
        is_troubled = any(place.cluster == cluster for place in still_failing)
        return f"{news} Other failures remain." if is_troubled else news

    return _notice(RECOVERED, "Recovery in", places, describe)


def drift(places: Collection[Place]) -> Notice:
    def describe(cluster: str, cause: str, group: list[Place]) -> str:
        return f"Somebody edited or deleted ExternalSecrets{_of(group)}."

    return _notice("delivery.drift", "Drift in", places, describe)


def _of(places: list[Place]) -> str:
    names = [f"{p.tenant}/{p.mapping}" if p.mapping else p.tenant for p in places if p.tenant]
    return f" of {some_of(names)}" if names else ""


def _advice(cluster: str, cause: str) -> str:
    if cause == Cause.NOT_OBSERVED:
        return explain_cluster_error(ClusterStatus.objects.get(cluster__name=cluster).error)
    return f"{EXPLANATIONS[cause].summary} {EXPLANATIONS[cause].next_step}"


def _notice(
    kind: str,
    headline: str,
    places: Collection[Place],
    describe: Callable[[str, str, list[Place]], str],
) -> Notice:
    """Give each cause in each cluster one line."""
    ordered, groups = sorted(places), defaultdict(list)
    for place in ordered:
        groups[place.cluster, place.cause].append(place)
    facts = [
        (cluster, describe(cluster, cause, group))
        for (cluster, cause), group in islice(groups.items(), _MOST_LINES)
    ]
    if len(groups) > _MOST_LINES:
        facts.append(("Not listed", f"{len(groups) - _MOST_LINES:,} more"))
    cluster, *others = {place.cluster for place in places}
    where = counted(len(others) + 1, "cluster") if others else cluster
    path = "/" if others else f"/clusters/{cluster}/"
    listed = [place._asdict() for place in ordered[:_MOST_IN_DATA]]
    data = {"incidents": listed, "total": len(places)}
    return Notice(kind, f"{headline} {where}", facts, path, data, ordered)
