"""Runs each step of seeding once in a process, and afterwards inserts the rows that it wrote."""

import time

from django.apps import apps
from django.db import connection
from django.utils import timezone

from portal.audit.models import ChainHead
from portal.fleet.models import ClusterStatus

_written = {}


def seed(step):
    """The head of the audit log says whether the database is as the step first found it."""
    if abs(timezone.now().timestamp() - time.time()) > 0.5:
        return step()  # The test has moved the clock, and expects rows of that time.
    key = (step.__name__, ChainHead.objects.get().hash)
    if key in _written:
        return _replay(_written[key])
    before = _rows()
    step()
    _written[key] = [
        (meta, row, pk in before[meta])
        for meta, rows in _rows().items()
        for pk, row in rows.items()
        if before[meta].get(pk) != row
    ]
    return None


def _rows():
    found = {}
    with connection.cursor() as cursor:
        for meta in (model._meta for model in apps.get_models() if model._meta.managed):
            cursor.execute(f'SELECT * FROM "{meta.db_table}"')
            names = [column[0] for column in cursor.description]
            rows = [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
            found[meta] = {row[meta.pk.column]: row for row in rows}
    return found


def _replay(written):
    with connection.cursor() as cursor:
        for meta, row, exists in written:
            columns = ", ".join(f'"{name}"' for name in row)
            marks, values = ", ".join(["%s"] * len(row)), list(row.values())
            if exists:
                statement = f'UPDATE "{meta.db_table}" SET ({columns}) = ({marks})'
                cursor.execute(
                    f'{statement} WHERE "{meta.pk.column}" = %s', [*values, row[meta.pk.column]]
                )
            else:
                cursor.execute(
                    f'INSERT INTO "{meta.db_table}" ({columns}) VALUES ({marks})', values
                )
    # Or a cluster that was registered minutes ago would count as unreachable.
    ClusterStatus.objects.update(known_since=timezone.now())
