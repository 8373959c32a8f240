"""Tells each recipient how the incidents that they may see differ from what they last heard."""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import timedelta
from itertools import islice

from portal import clock
from portal.audit import log
from portal.fleet.errors import explain_cluster_error
from portal.fleet.models import ClusterStatus
from portal.mappings.states import EXPLANATIONS, Cause
from portal.notifications.incidents import Place
from portal.notifications.models import Briefing, Incident
from portal.notifications.outbox import Notice, post
from portal.notifications.recipients import Recipient, channels, operators
from portal.notifications.topics import DRIFT
from portal.texts import counted, some_of

QUIET_FOR = timedelta(minutes=10)
_MOST_LINES = 10
_MOST_IN_DATA = 100


def brief(topic: str) -> None:
    confirmed = Incident.objects.filter(confirmed=True)
    select = confirmed.filter if topic == DRIFT else confirmed.exclude
    current = {Place.of(incident): incident.deliveries for incident in select(cause=Cause.DRIFTED)}
    briefings = Briefing.objects.filter(topic=topic)
    if not current and not briefings.exists():
        return
    by_tenant = defaultdict(list)
    for place in current:
        by_tenant[place.tenant].append(place)
    last = {briefing.recipient: briefing for briefing in briefings}
    for recipient in channels(topic) + operators(topic):
        tenants = by_tenant if recipient.tenants is None else recipient.tenants
        theirs = {
            place: current[place] for tenant in tenants for place in by_tenant.get(tenant, ())
        }
        briefing = last.pop(recipient.id, None) or Briefing(recipient=recipient.id, topic=topic)
        _update(briefing, recipient, theirs)
    # Whoever has stopped listening starts afresh if they come back.
    for briefing in last.values():
        briefing.delete()


def _update(briefing: Briefing, recipient: Recipient, current: dict[Place, int]) -> None:
    now = clock.now()
    if briefing.pk and now - briefing.told_at < QUIET_FOR:
        return
    told = [
        place for place in map(Place._make, briefing.places) if recipient.hears_of(place.tenant)
    ]
    known, open_now = {place.trouble for place in told}, {place.trouble for place in current}
    new = {place: count for place, count in current.items() if place.trouble not in known}
    over = [place for place in told if place.trouble not in open_now]
    if not new and not over:
        if briefing.pk and not current:
            briefing.delete()
        return
    if briefing.topic == DRIFT:
        notices = [_drift(new)] if new else []
    else:
        notices = [_recovered(over, current)] if over else []
        notices += [_failing(new)] if new else []
    with log.writing():
        for notice in notices:
            post(notice, [recipient])
        briefing.places = list(current)
        briefing.told_at = now if notices else briefing.told_at
        briefing.save()


def _failing(places: dict[Place, int]) -> Notice:
    def describe(cluster: str, cause: str, group: list[Place]) -> str:
        count = counted(sum(places[place] for place in group), "delivery", "deliveries")
        return f"{count}{_of(group)}. {_advice(cluster, cause)}"

    is_outage = all(place.cause == Cause.NOT_OBSERVED for place in places)
    headline = "The portal cannot reach" if is_outage else "Deliveries are failing in"
    return _notice("delivery.failing", headline, places, describe)


def _recovered(places: list[Place], still_failing: Collection[Place]) -> Notice:
    def describe(cluster: str, cause: str, group: list[Place]) -> str:
        is_outage = cause == Cause.NOT_OBSERVED
        news = "Reachable again." if is_outage else f"No more {cause} in deliveries{_of(group)}."
        is_troubled = any(place.cluster == cluster for place in still_failing)
        return f"{news} Other failures remain." if is_troubled else news

    return _notice("delivery.recovered", "Recovery in", places, describe)


def _drift(places: Collection[Place]) -> Notice:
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
    return Notice(kind, f"{headline} {where}", facts, path, data)
