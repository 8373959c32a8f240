"""Works through the outbox of one webhook channel, or through all mail."""

from datetime import timedelta

from django.utils import timezone

from portal.notifications import outbox
from portal.notifications.models import Channel, Message
from portal.notifications.results import Result
from syncapp.logs import log_without_text
from syncapp.notifications import mail, webhooks

# Both give the thread back, which a long queue or a dead receiver would otherwise keep.
_MESSAGES_IN_A_TURN = 20
_REST = timedelta(seconds=30)


def send_due(channel_id: str) -> timedelta | None:
    """Return how soon there is more to send."""
    waiting = outbox.waiting(channel_id)
    whole = waiting.select_related("user", "channel__url", "channel__signing_key")
    rest = timedelta()
    for _ in range(_MESSAGES_IN_A_TURN):
        message = whole.filter(due_at__lte=timezone.now()).first()
        if message is None:
            break
        result = _send(message)
        outbox.record_attempt(message, result)
        if result.receiver_is_down:
            rest = _REST
            break
    due_at = waiting.values_list("due_at", flat=True).first()
    return max(due_at - timezone.now(), rest) if due_at else None


def _send(message: Message) -> Result:
    channel = message.channel
    if channel and not channel.is_enabled:
        return Result("channel-disabled")
    try:
        if channel and channel.kind != Channel.Kind.EMAIL:
            return webhooks.send(message, channel)
        return mail.send(message)
    except Exception as error:
        # Counted as an attempt, or this message would stand in front of the others for ever.
        log_without_text(f"The notification {message.id} could not be sent", error)
        return Result("internal-error")
