from datetime import timedelta

from portal.notifications import briefings, expiries, following, incidents, outbox
from portal.notifications.topics import DELIVERY, DRIFT
from syncapp.jobs.duty import Duty, always


def follow_log(_: str) -> timedelta:
    is_behind = following.follow()
    return timedelta(seconds=0 if is_behind else 3)


def watch_deliveries(_: str) -> timedelta:
    incidents.survey()
    briefings.brief(DELIVERY)
    briefings.brief(DRIFT)
    # With a pass and a minute to confirm, this tells of a new failure within two minutes.
    return timedelta(seconds=10)


def watch_credentials(_: str) -> timedelta:
    expiries.remind()
    outbox.forget_old_messages()
    return timedelta(minutes=15)


def send(channel_id: str) -> timedelta | None:
    from syncapp.notifications.sending import send_due

    return send_due(channel_id)


DUTIES = [
    Duty("follow-log", follow_log, always),
    Duty("watch-deliveries", watch_deliveries, always),
    Duty("watch-credentials", watch_credentials, always),
    Duty(outbox.MAIL_JOB, send),
    Duty(outbox.WEBHOOK_JOB, send, at_once=16),
]
