"""Messages from being queued to being sent or given up. Each is sent at least once."""

import random
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from portal import clock
from portal.actors import Actor
from portal.audit import log
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.jobs.queue import request_job
from portal.locks import NOTIFICATIONS
from portal.notifications.channels import managing
from portal.notifications.models import Channel, Message
from portal.notifications.queries import may_retry, message_for
from portal.notifications.recipients import Recipient, can_mail
from portal.notifications.results import Result
from portal.refusals import Conflict, Forbidden
from portal.tenants.access import with_current_roles

MAIL_JOB = "send-mail"
WEBHOOK_JOB = "send-webhooks"  # One for each channel, so that a slow one holds up only itself.
NOTIFIER = Actor.system("notifications")

KEPT_FOR = timedelta(days=90)
RECHECK_AFTER = timedelta(seconds=15)  # For a message that may become true again.
_ATTEMPTS_KEPT = 30
_WAITS = [
    timedelta(seconds=10),
    *(timedelta(minutes=minutes) for minutes in (1, 5, 30)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
]


@dataclass(frozen=True)
class Notice:
    """What users typed goes in the values of `facts` and in `data`, and nowhere else."""

    type: str
    title: str
    facts: list[tuple[str, str]]
    path: str
    data: Json = field(default_factory=dict)
    places: Sequence[tuple[str, ...]] = ()


def post(notice: Notice, recipients: Iterable[Recipient]) -> list[Message]:
    """Queue a notice. Call this in the transaction that makes it due."""
    content, now = asdict(notice), clock.now()
    messages = Message.objects.bulk_create(
        Message(channel=r.channel, user=r.user, due_at=now, **content) for r in recipients
    )
    for job in {_job_of(message) for message in messages}:
        request_job(*job)
    return messages


def _job_of(message: Message) -> tuple[str, str]:
    if message.channel and message.channel.kind != Channel.Kind.EMAIL:
        return WEBHOOK_JOB, str(message.channel_id)
    return MAIL_JOB, ""


def waiting(channel_id: str = "") -> QuerySet[Message]:
    """Return the unsent messages of a webhook channel, or else all unsent mail."""
    messages = Message.objects.filter(state=Message.State.PENDING).order_by("due_at")
    if channel_id:
        return messages.filter(channel_id=uuid.UUID(channel_id))
    return messages.exclude(channel__kind__in=[Channel.Kind.SLACK, Channel.Kind.WEBHOOK])


def reset_future_times(messages: QuerySet[Message]) -> None:
    """Make due those that wait for longer than their back-off: a fast clock set their time."""
    too_late = Q()
    for failures, wait in enumerate([timedelta(), *_WAITS]):
        too_late |= Q(failures=failures) & clock.ahead("due_at", max(wait * 1.2, RECHECK_AFTER))
    messages.filter(too_late).update(due_at=clock.now())


def record_attempt(sent: Message, result: Result) -> None:
    if result.code == "gone" and sent.channel:
        _disable(sent.channel)
    with transaction.atomic():
        message = Message.objects.select_for_update().filter(id=sent.id).first()
        if message is None:  # Its channel was removed meanwhile.
            return
        now = clock.now()
        attempt = {"time": now.isoformat(), "result": result.code, "status": result.status}
        message.attempts = [*message.attempts, attempt][-_ATTEMPTS_KEPT:]
        if result.code == "sent":
            message.state, message.due_at, message.places = Message.State.SENT, None, []
        elif result.code == "outdated":
            message.state, message.due_at, message.places = Message.State.WITHDRAWN, None, []
        elif result.is_final or message.failures >= len(_WAITS):
            message.state, message.due_at = Message.State.FAILED, None
        else:
            message.due_at = now + _WAITS[message.failures] * random.uniform(0.8, 1.2)  # noqa: S311
            message.failures += 1
        message.save()


def _disable(channel: Channel) -> None:
    with log.writing(NOTIFICATIONS):
        # A URL that was replaced during the attempt is not the one that is gone.
        same = Channel.objects.filter(id=channel.id, url=channel.url, state=Channel.State.ENABLED)
        if same.update(state=Channel.State.DISABLED):
            log.record(NOTIFIER, log.Entry("channel.disable", channel.ref, reason="gone"))


def send_test(actor: Actor, channel_id: uuid.UUID) -> Message:
    with managing(actor, "channel.test", channel_id) as (channel, entry):
        require_a_way_to(channel)
        log.record(actor, entry)
        facts = [("Channel", channel.name), ("Sent by", actor.name)]
        path = f"/notifications/channels/{channel.id}/"
        notice = Notice("channel.test", "This is a test", facts, path, {"channel": str(channel.id)})
        return post(notice, [Recipient.of_channel(channel)])[0]


def retry(actor: Actor, message_id: uuid.UUID) -> Message:
    """Send a message again now, under the same id and with all its retries ahead of it."""
    subject = Ref("Notification", str(message_id))
    with log.attempt(actor, "notification.retry", subject) as entry, log.writing(NOTIFICATIONS):
        actor = with_current_roles(actor)
        message = message_for(actor, message_id)
        entry.subject = message.ref
        if not may_retry(actor, message):
            raise Forbidden("This is for whoever manages the channel, or gets the mail.")
        require_a_way_to(message.channel)
        if message.state == Message.State.WITHDRAWN:
            raise Conflict("This is no longer true, so it is not sent.", code="withdrawn")
        unsent = Message.objects.filter(id=message.id).exclude(state=Message.State.SENT)
        if not unsent.update(state=Message.State.PENDING, due_at=clock.now(), failures=0):
            raise Conflict("This has been sent already.", code="sent")
        log.record(actor, entry)
        request_job(*_job_of(message))
        return message_for(actor, message_id)


def require_a_way_to(channel: Channel | None) -> None:
    if channel and not channel.is_enabled:
        raise Conflict("The channel is disabled. Enable it first.", code="channel-disabled")
    if (channel is None or channel.kind == Channel.Kind.EMAIL) and not can_mail():
        raise Conflict("There is no mail server. Set PORTAL_SMTP_URL.", code="no-mail-server")


def forget_old_messages() -> None:
    old = Message.objects.filter(created_at__lt=clock.now() - KEPT_FOR)
    old.exclude(state=Message.State.PENDING).delete()
