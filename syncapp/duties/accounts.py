from datetime import timedelta

from portal.tenants.expiry import close_expired
from syncapp.jobs.duty import Duty, always


def _close_expired(subject: str) -> timedelta:
    close_expired()
    return timedelta(minutes=1)


DUTIES = [Duty("expire-access", _close_expired, always)]
