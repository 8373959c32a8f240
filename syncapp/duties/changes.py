from datetime import timedelta

from portal.changes.deciding import expire_overdue
from syncapp.jobs.duty import Duty, always


def _expire(_: str) -> timedelta:
    expire_overdue()
    return timedelta(seconds=30)


DUTIES = [Duty("expire-changes", _expire, always)]
