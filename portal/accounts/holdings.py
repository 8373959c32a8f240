"""Dated rows that can also run out by themselves: roles, and places in groups."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from typing import Self, TypeVar

from django.db import models

from portal import clock
from portal.records import Authority, Dated, DatedQuerySet, Row, replace_dated, update_rows

HeldRow = TypeVar("HeldRow", bound="Holding")


class Origin(models.TextChoices):
    DIRECT = "direct"
    ADMINISTRATION = "administration"  # Named as a user in the Administration document.
    GROUP = "group"
    SERVICE_ACCOUNT = "service-account"


class HoldingQuerySet(DatedQuerySet[Row]):
    def current(self) -> Self:
        return super().current().exclude(expires_at__lte=clock.now())

    def as_of(self, time: datetime) -> Self:
        return super().as_of(time).exclude(expires_at__lte=time)

    def run_out(self, time: datetime) -> Self:
        """Return the rows that have expired, and that nothing has closed yet."""
        return self.filter(valid_to=None, expires_at__lte=time)


class Holding(Dated):
    """Gone at `expires_at`, whether or not its row has been closed by then."""

    # The earlier of an end date and a lapse. A sign-in moves a lapse that has not come yet.
    expires_at = models.DateTimeField(null=True)

    objects = HoldingQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        abstract = True


class HeldRole(Holding):
    role = models.CharField(max_length=32)
    origin = models.CharField(max_length=16, choices=Origin, default=Origin.DIRECT)
    group = models.CharField(max_length=255, db_column="group_name", blank=True, default="")
    ends_at = models.DateTimeField(null=True)  # From the member's end date.

    IDENTITY = ("user_id", "role", "origin", "group", "ends_at")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.role

    @property
    def source(self) -> str:
        return f"group {self.group}" if self.group else self.origin


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def replace_holdings(
    rows: HoldingQuerySet[HeldRow],
    wanted: Iterable[HeldRow],
    identity: Sequence[str],
    authority: Authority,
) -> None:
    """Like `replace_dated`. A row that ran out is closed as of then, and never revived."""

    def key(row: Holding) -> Hashable:
        return tuple(getattr(row, name) for name in identity)

    rows.run_out(authority.time).update(valid_to=models.F("expires_at"))
    live = {key(r): r for r in wanted if r.expires_at is None or r.expires_at > authority.time}
    moved = []
    for row in rows.filter(valid_to=None):
        if (successor := live.get(key(row))) and successor.expires_at != row.expires_at:
            row.expires_at = successor.expires_at
            moved.append(row)
    update_rows(moved, ["expires_at"])
    replace_dated(rows, live.values(), identity, authority)
