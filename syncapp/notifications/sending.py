"""Works through the outbox of one webhook channel, or through all mail."""

from datetime import timedelta

from portal import clock
from portal.notifications import outbox
from portal.notifications.models import Channel, Message
from portal.notifications.results import Result
from portal.notifications.revising import revise
from syncapp.logs import log_without_text
from syncapp.notifications import mail, webhooks

# Both give the thread back, which a long queue or a dead receiver would otherwise keep.
_MESSAGES_IN_A_TURN = 20
_REST = timedelta(seconds=30)


def send_due(channel_id: str) -> timedelta | None:
    """Return how soon there is more to send."""
    waiting = outbox.waiting(channel_id)
    outbox.reset_future_times(waiting)
    whole = waiting.select_related("user", "channel__url", "channel__signing_key")
    rest = timedelta()
    for _ in range(_MESSAGES_IN_A_TURN):
        message = whole.filter(due_at__lte=clock.now()).first()
        if message is None:
            break
        if (result := _send(message)) is None:
            continue
        outbox.record_attempt(message, result)
        if result.receiver_is_down:
            rest = _REST
            break
    due_at = waiting.values_list("due_at", flat=True).first()
    return max(due_at - clock.now(), rest) if due_at else None


def _send(message: Message) -> Result | None:
    """Return None if the message has been withdrawn or put off."""
    channel = message.channel
    if channel and not channel.is_enabled:
        return Result("channel-disabled")
    try:
        if not revise(message):
            return None
        if channel and channel.kind != Channel.Kind.EMAIL:
            return webhooks.send(message, channel)
        return mail.send(message)
    except Exception as error:
        # Counted as an attempt, or this message would stand in front of the others for ever.
        log_without_text(f"The notification {message.id} could not be sent", error)
        return Result("internal-error")
