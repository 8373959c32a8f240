"""Tells each recipient how the incidents that they may see differ from what they last heard."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta

from portal import clock
from portal.audit import log
from portal.locks import NOTIFICATIONS
from portal.mappings.states import Cause
from portal.notifications import incident_notices
from portal.notifications.incidents import Place, failing_now
from portal.notifications.models import Briefing, Incident
from portal.notifications.outbox import post
from portal.notifications.recipients import Recipient, channels, operators
from portal.notifications.topics import DRIFT

QUIET_FOR = timedelta(minutes=10)


def brief(topic: str) -> None:
    confirmed = Incident.objects.filter(confirmed=True)
    select = confirmed.filter if topic == DRIFT else confirmed.exclude
    open_places = [Place.of(incident) for incident in select(cause=Cause.DRIFTED)]
    briefings = Briefing.objects.filter(topic=topic)
    if not open_places and not briefings.exists():
        return
    # An incident stays open for a while after it ends. Only what fails now is news.
    failing = dict.fromkeys(open_places, 0) if topic == DRIFT else failing_now()
    by_tenant = defaultdict(list)
    for place in open_places:
        by_tenant[place.tenant].append(place)
    last = {briefing.recipient: briefing for briefing in briefings}
    for recipient in channels(topic) + operators(topic):
        tenants = by_tenant if recipient.tenants is None else recipient.tenants
        theirs = [place for tenant in tenants for place in by_tenant.get(tenant, ())]
        current = {place: failing[place] for place in theirs if place in failing}
        briefing = last.pop(recipient.id, None) or Briefing(recipient=recipient.id, topic=topic)
        _update(briefing, recipient, theirs, current)
    # Whoever has stopped listening starts afresh if they come back.
    for briefing in last.values():
        briefing.delete()


def _update(
    briefing: Briefing, recipient: Recipient, open_places: list[Place], current: dict[Place, int]
) -> None:
    told = [
        place for place in map(Place._make, briefing.places) if recipient.hears_of(place.tenant)
    ]
    known, still_open = {place.trouble for place in told}, {place.trouble for place in open_places}
    new = {place: count for place, count in current.items() if place.trouble not in known}
    over = [place for place in told if place.trouble not in still_open]
    is_quiet = briefing.pk and not clock.has_lasted(briefing.told_at, QUIET_FOR)
    if is_quiet and not _has_new_cause(new, current):
        return
    if not new and not over:
        if briefing.pk and not open_places:
            briefing.delete()
        return
    if briefing.topic == DRIFT:
        notices = [incident_notices.drift(new)] if new else []
    else:
        notices = [incident_notices.recovered(over, current)] if over else []
        notices += [incident_notices.failing(new)] if new else []
    with log.writing(NOTIFICATIONS):
        for notice in notices:
            post(notice, [recipient])
        briefing.places = [p for p in open_places if p in new or p.trouble in known]
        briefing.told_at = clock.now() if notices else briefing.told_at
        briefing.save()


def _has_new_cause(new: Collection[Place], current: Collection[Place]) -> bool:
    """Only the spread of a known, lasting failure to more of a tenant's mappings can wait."""

    def causes(places: Collection[Place]) -> set[Place]:
        return {place._replace(mapping="") for place in places}

    return not causes(new) <= causes([place for place in current if place not in new])
