"""In which order an environment's clusters get a change, and when they get none."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, model_validator

from portal.documents.durations import seconds
from portal.documents.fields import Duration, Labels, Name, Schema, Trimmed
from portal.documents.platform.base import Description
from portal.documents.problems import Violation, did_you_mean

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_NUMBERS = {name: number for number, day in enumerate(_DAYS) for name in (day, day[:3])}
_zones = cache(available_timezones)


def _zone(name: str) -> str:
    if name not in _zones():
        advice = did_you_mean(name, _zones())
        raise Violation("invalid-value", f"Name a time zone, such as Europe/Berlin or UTC.{advice}")
    return name


def _time_of_week(text: str) -> timedelta:
    match = re.fullmatch(r"([a-z]+) +([01]?[0-9]|2[0-3]):([0-5][0-9])", text.lower())
    if not match or match[1] not in _DAY_NUMBERS:
        raise Violation("invalid-value", "Give a day and a time on a 24-hour clock: Fri 16:00.")
    return timedelta(days=_DAY_NUMBERS[match[1]], hours=int(match[2]), minutes=int(match[3]))


def _weekly_time(text: str) -> str:
    _time_of_week(text)
    return text


def _moment(text: str) -> str:
    try:
        is_usable = 2000 <= datetime.fromisoformat(text).year < 3000
    except ValueError:
        is_usable = False
    if not is_usable:
        raise Violation("invalid-value", "Give a date and a time, such as 2027-11-26T00:00:00Z.")
    return text


def _long_enough(duration: str) -> str:
    if seconds(duration) < 60:
        raise Violation("invalid-value", "Give the operator at least 1m.")
    return duration


TimeZone = Annotated[Trimmed, AfterValidator(_zone)]
_WeeklyTime = Annotated[Trimmed, AfterValidator(_weekly_time)]
_Moment = Annotated[Trimmed, AfterValidator(_moment)]


class WaveSpec(Schema):
    cluster_labels: Annotated[Labels, Field(min_length=1)]
    soak: Duration = "0"


class RolloutSpec(Schema):
    after: Name | None = None
    waves: list[WaveSpec] = Field(default=[], max_length=20)
    deadline: Annotated[Duration, AfterValidator(_long_enough)] = "30m"


def instants(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    """A time that summer time skips or repeats has two readings. A freeze takes the wider."""
    return (
        min(start.replace(fold=fold).astimezone(UTC) for fold in (0, 1)),
        max(end.replace(fold=fold).astimezone(UTC) for fold in (0, 1)),
    )


class Weekly(Schema):
    start: _WeeklyTime = Field(alias="from")
    until: _WeeklyTime
    time_zone: TimeZone

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if _time_of_week(self.start) == _time_of_week(self.until):
            raise Violation("invalid-value", "This would never end. Give until another time.")
        return self

    def in_week_of(self, time: datetime) -> tuple[datetime, datetime]:
        local = time.astimezone(ZoneInfo(self.time_zone))
        monday = local.replace(hour=0, minute=0, second=0, microsecond=0)
        start = monday - timedelta(days=local.weekday()) + _time_of_week(self.start)
        length = (_time_of_week(self.until) - _time_of_week(self.start)) % timedelta(weeks=1)
        return instants(start, start + length)  # Sums of local times keep to the wall clock.


class Freeze(Schema):
    start: _Moment | None = Field(default=None, alias="from")
    until: _Moment | None = None
    time_zone: TimeZone | None = None
    weekly: Weekly | None = None
    reason: Description = ""

    @model_validator(mode="after")
    def _is_dated_or_weekly(self) -> Self:
        if self.weekly:
            if self.start or self.until or self.time_zone:
                raise Violation("invalid-value", "Give weekly, or from and until, and not both.")
        elif not (self.start and self.until):
            raise Violation("required", "Give from and until, or weekly.")
        elif self.dates[0] >= self.dates[1]:
            raise Violation("invalid-value", "A freeze's until must be later than its from.")
        return self

    @property
    def dates(self) -> tuple[datetime, datetime]:
        return instants(self._aware(self.start or ""), self._aware(self.until or ""))

    def _aware(self, text: str) -> datetime:
        time = datetime.fromisoformat(text)
        if time.tzinfo:
            return time
        if not self.time_zone:
            raise Violation("required", "Name a timeZone, or end each time with Z or an offset.")
        return time.replace(tzinfo=ZoneInfo(self.time_zone))
