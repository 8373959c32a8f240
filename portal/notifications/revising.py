"""Checks a message about incidents just before it is sent, since it may have waited for hours."""

from dataclasses import asdict

from portal import clock
from portal.audit import log
from portal.locks import NOTIFICATIONS
from portal.notifications import incident_notices, outbox
from portal.notifications.incident_notices import FAILING, RECOVERED
from portal.notifications.incidents import Place, failing_now
from portal.notifications.models import Incident, Message
from portal.notifications.recipients import Recipient, operators
from portal.notifications.results import Result
from portal.notifications.topics import DELIVERY


def revise(message: Message) -> bool:
    """Rewrite the message to what is true now. Return whether it is still to be sent now."""
    if message.type not in (FAILING, RECOVERED):
        return True
    # A message that an earlier release queued has only the places that it lists.
    places = [*map(Place._make, message.places)] or [Place(**p) for p in message.data["incidents"]]
    recipient = _recipient_of(message, places)
    failing = {p: count for p, count in failing_now().items() if recipient.hears_of(p.tenant)}
    confirmed = set(map(Place.of, Incident.objects.filter(confirmed=True)))
    with log.writing(NOTIFICATIONS):
        if message.type == FAILING:
            return _revise_failure(message, recipient, places, failing, confirmed)
        again = {place.trouble for place in failing if place in confirmed}
        if over := [place for place in places if place.trouble not in again]:
            _rewrite(message, incident_notices.recovered(over, failing))
        else:
            outbox.record_attempt(message, Result("outdated"))
        return bool(over)


def _revise_failure(
    message: Message,
    recipient: Recipient,
    places: list[Place],
    failing: dict[Place, int],
    confirmed: set[Place],
) -> bool:
    troubles = {place.trouble for place in places}
    current = {place: count for place, count in failing.items() if place.trouble in troubles}
    absent = troubles - {place.trouble for place in current}
    # The recipient counts as told of these, so nothing else would tell them if they came back.
    may_return = {p: 0 for p in places if p.trouble in absent and p in confirmed}
    if current:
        _rewrite(message, incident_notices.failing(current))
        if may_return:
            outbox.post(incident_notices.failing(may_return), [recipient])
    elif may_return:
        Message.objects.filter(id=message.id).update(due_at=clock.now() + outbox.RECHECK_AFTER)
    else:
        outbox.record_attempt(message, Result("outdated"))
    return bool(current)


def _recipient_of(message: Message, places: list[Place]) -> Recipient:
    if message.channel:
        return Recipient.of_channel(message.channel)
    named = frozenset(place.tenant for place in places)
    former = Recipient(message.user_id or message.id, user=message.user, tenants=named)
    return next((person for person in operators(DELIVERY) if person.id == former.id), former)


def _rewrite(message: Message, notice: outbox.Notice) -> None:
    Message.objects.filter(id=message.id).update(**asdict(notice))
    message.title, message.facts, message.path = notice.title, notice.facts, notice.path
    message.data = notice.data
