"""The two shapes of stored things: a document's current revision, and a dated row of history."""

import uuid
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from django.db import connection, models
from django.utils import timezone

from portal.documents.fields import Ref

_STATISTICS_STEP = 250  # They are looked at whenever a table has grown by this many rows.

Value = TypeVar("Value")
Row = TypeVar("Row", bound=models.Model)
DatedRow = TypeVar("DatedRow", bound="Dated")


@dataclass(frozen=True, slots=True)
class Authority:
    """The change, or else the audit event, on whose strength something happens."""

    id: uuid.UUID
    time: datetime


class RecordQuerySet(models.QuerySet[Row]):
    def live(self) -> Self:
        return self.filter(removed_at=None)


class Record(models.Model):
    """One row for each name. It outlives a removal, so revision numbers never start again."""

    kind: ClassVar[str]

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=253, unique=True)
    revision = models.PositiveIntegerField(default=0)
    document = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True)

    objects = RecordQuerySet.as_manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.name)


class DatedQuerySet(models.QuerySet[Row]):
    def current(self) -> Self:
        return self.filter(valid_to=None)

    def as_of(self, time: datetime) -> Self:
        return self.filter(valid_from__lte=time).exclude(valid_to__lte=time)

    def close(self, authority: Authority) -> int:
        return self.current().update(valid_to=authority.time, ended_by=authority.id)


class Dated(models.Model):
    """Closed when it stops being true, and never deleted."""

    valid_from = models.DateTimeField()
    valid_to = models.DateTimeField(null=True)
    authorised_by = models.UUIDField()
    ended_by = models.UUIDField(null=True)

    objects = DatedQuerySet.as_manager()

    class Meta:
        abstract = True

    def opened(self, authority: Authority) -> Self:
        self.valid_from, self.authorised_by = authority.time, authority.id
        return self


def replace_dated(
    rows: models.QuerySet[DatedRow],
    wanted: Iterable[DatedRow],
    identity: Sequence[str],
    authority: Authority,
) -> None:
    """Make the current rows equal the wanted ones. A row that stays keeps its dates."""

    def key(row: Dated) -> Hashable:
        return tuple(getattr(row, name) for name in identity)

    missing = {key(row): row for row in wanted}
    ended = [row for row in rows.filter(valid_to=None) if missing.pop(key(row), None) is None]
    for row in ended:
        row.valid_to, row.ended_by = authority.time, authority.id
    update_rows(ended, ["valid_to", "ended_by"])
    rows.bulk_create(row.opened(authority) for row in missing.values())


def update_rows(
    rows: Sequence[Any], field_names: Iterable[str], model: type[models.Model] | None = None
) -> None:
    """Like bulk_update, whose CASE expressions take longer to build than to run.

    With a `model`, the rows may be plain objects that have its columns.
    """
    if not rows:
        return
    meta, quote = (model or rows[0])._meta, connection.ops.quote_name
    by_name = {field.name: field for field in meta.concrete_fields}
    fields = [by_name[name] for name in field_names]
    assignments = ", ".join(f"{quote(str(field.column))} = %s" for field in fields)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {quote(meta.db_table)} SET {assignments} WHERE id = %s",  # noqa: S608
            [
                [f.get_db_prep_save(getattr(row, f.attname), cursor.db) for f in (*fields, meta.pk)]
                for row in rows
            ],
        )


def batches(values: Iterable[Value], size: int = 5000) -> list[list[Value]]:
    """Split the values of an IN clause, of which SQLite takes a limited number."""
    items = list(values)
    return [items[start : start + size] for start in range(0, len(items), size)]


def keep_statistics_fresh(newest: models.Model, added: int = _STATISTICS_STEP) -> None:
    """SQLite gathers none itself, and picks poor indexes once a table has outgrown them."""
    if connection.vendor != "sqlite" or newest.pk % _STATISTICS_STEP >= added:
        return
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE sqlite_schema")  # Creates the table that is read next.
        cursor.execute(
            "SELECT max(CAST(stat AS integer)) FROM sqlite_stat1 WHERE tbl = %s",
            [newest._meta.db_table],
        )
        if newest.pk > 2 * (cursor.fetchone()[0] or 500):
            cursor.execute("ANALYZE")
