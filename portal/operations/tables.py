"""Tables as lines of JSON, in a form that either database can write and read."""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from typing import Any
from uuid import UUID

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import connection
from django.db.models import BinaryField

# Django makes the first two anew, and sessions are not worth keeping.
_LEFT_OUT = ("auth", "contenttypes", "sessions")
_NEVER_DELETED = "audit.chainhead"
_BATCH = 500


def stored_models(apps: Apps) -> list[Any]:
    with_tables = (model for model in apps.get_models() if not model._meta.proxy)
    return [model for model in with_tables if model._meta.app_label not in _LEFT_OUT]


def _batch_size(model: Any) -> int:
    return 1 if any(isinstance(f, BinaryField) for f in model._meta.concrete_fields) else _BATCH


def _plain(value: date | UUID | bytes | memoryview) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)


def dump(model: Any) -> Iterator[bytes]:
    rows = model._base_manager.order_by("pk").values()
    batch = list(rows[: _batch_size(model)])
    while batch:
        yield from (json.dumps(row, default=_plain).encode() + b"\n" for row in batch)
        batch = list(rows.filter(pk__gt=batch[-1][model._meta.pk.attname])[: _batch_size(model)])


def load(model: Any, lines: Iterable[bytes]) -> None:
    """Replace what migrations, or a start, have put in the table. The caller has a transaction."""
    manager, fields = model._base_manager, model._meta.concrete_fields
    rows = (
        model(**{field.attname: field.to_python(row[field.attname]) for field in fields})
        for row in map(json.loads, lines)
    )
    if model._meta.label_lower == _NEVER_DELETED:
        next(rows).save(force_update=True)
    elif manager.exists():  # PostgreSQL's triggers refuse even to delete nothing.
        manager.all().delete()
    while batch := list(islice(rows, _batch_size(model))):
        manager.bulk_create(batch)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)
