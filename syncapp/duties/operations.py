from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore

from portal.operations.durations import count_new
from syncapp.jobs.duty import Duty, always


def _count_durations(_: str) -> timedelta:
    return timedelta(seconds=0 if count_new() else 10)


def _clear_sessions(_: str) -> timedelta:
    SessionStore.clear_expired()
    return timedelta(hours=1)


DUTIES = [
    Duty("count-durations", _count_durations, always),
    Duty("clear-sessions", _clear_sessions, always),
]
