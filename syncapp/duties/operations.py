from datetime import timedelta

from portal.operations.durations import count_new
from syncapp.jobs.duty import Duty, always


def _count_durations(_: str) -> timedelta:
    return timedelta(seconds=0 if count_new() else 10)


DUTIES = [Duty("count-durations", _count_durations, always)]
