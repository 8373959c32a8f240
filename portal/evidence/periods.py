"""The days that a report covers. A day is a whole day in a named time zone, and the last counts."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.db.models import Q

from portal.audit.chain import TIME_FORMAT
from portal.documents.canonical import Json
from portal.documents.problems import did_you_mean
from portal.refusals import Malformed

_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1971, 9999)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@cache
def time_zones() -> list[str]:
    return ["UTC", *sorted(available_timezones() - {"UTC", "localtime", "Factory"})]


def stamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime(TIME_FORMAT) if moment else None


@dataclass(frozen=True)
class Period:
    """Both ends are inside it. They are equal for a report as of one moment."""

    start: datetime
    end: datetime
    zone: ZoneInfo

    @classmethod
    def of(cls, given: Mapping[str, str], now: datetime, *, is_moment: bool = False) -> "Period":
        """Read the filters of time. With no dates, `is_moment` means now."""
        zone = _zone(given.get("time_zone") or "UTC")
        first, last, as_of = (given.get(name) for name in ("from", "to", "as_of"))
        if as_of and (first or last):
            raise Malformed.value(
                "as_of", "Give one date, or the first and last day, but not both."
            )
        if given.get("any_time") == "true" and not (first or last):
            return cls._whole_day(as_of, zone, now)
        if as_of or (is_moment and not first and not last):
            moment = min(_moment(as_of, zone), now) if as_of else now
            return cls(moment, moment, zone)
        start = _start_of(_day(first, "from"), zone) if first else _BEGINNING
        end = _end_of(_day(last, "to"), zone) if last else now
        if start > now:
            raise Malformed.value("from", f"This day has not begun in {zone.key}.")
        if end < start:
            raise Malformed.value("to", "The last day is before the first.")
        return cls(start, min(end, now), zone)

    @classmethod
    def _whole_day(cls, text: str | None, zone: ZoneInfo, now: datetime) -> "Period":
        day = _day(text, "as_of") if text else now.astimezone(zone).date()
        if (start := _start_of(day, zone)) > now:
            raise Malformed.value("as_of", f"This day has not begun in {zone.key}.")
        return cls(start, min(_end_of(day, zone), now), zone)

    def overlaps(self, began: str, *ended: str) -> Q:
        """Select rows that held at some moment of it, given the columns of their dates."""
        held = Q(**{f"{began}__lte": self.end})
        for column in ended:
            held &= Q(**{column: None}) | Q(**{f"{column}__gt": self.start})
        return held

    def as_dict(self) -> Json:
        start = None if self.start == _BEGINNING else self.start
        return {"start": stamp(start), "end": stamp(self.end), "time_zone": self.zone.key}

    def __str__(self) -> str:
        start, end = (
            f"{t.astimezone(self.zone):%Y-%m-%d %H:%M:%S}" for t in (self.start, self.end)
        )
        if self.start == self.end:
            return f"as of {end}, {self.zone.key}"
        since = "up" if self.start == _BEGINNING else f"from {start}"
        return f"{since} to {end}, {self.zone.key}"


def _zone(name: str) -> ZoneInfo:
    if name not in time_zones():
        advice = did_you_mean(name, time_zones()) or " Use a name such as Europe/Berlin, or UTC."
        raise Malformed.value("time_zone", f"This time zone is not known.{advice}")
    return ZoneInfo(name)


def _day(text: str, field: str) -> date:
    with suppress(ValueError):
        if _DAY.fullmatch(text) and (day := date.fromisoformat(text)).year in _YEARS:
            return day
    raise Malformed.value(field, "Give a day as YYYY-MM-DD.")


def _moment(text: str, zone: ZoneInfo) -> datetime:
    if len(text) <= len("YYYY-MM-DD"):
        return _end_of(_day(text, "as_of"), zone)
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).year in _YEARS:
            return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    raise Malformed.value("as_of", "Give a day as YYYY-MM-DD, or a time as YYYY-MM-DDTHH:MM:SSZ.")


def _start_of(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def _end_of(day: date, zone: ZoneInfo) -> datetime:
    return _start_of(day + timedelta(days=1), zone) - timedelta(microseconds=1)
