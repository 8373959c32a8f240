"""Migration steps that have the database itself protect history.

Released migrations call these, so they must keep doing what they do. SQLite drops a table's
triggers when a migration rebuilds the table: such a migration repeats the step.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_POSTGRESQL_FUNCTION = """
CREATE OR REPLACE FUNCTION portal_protect_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is history: % is refused', TG_TABLE_NAME, TG_OP
        USING ERRCODE = 'integrity_constraint_violation';
END $$
"""


def append_only(table: str, key: str = "id") -> migrations.RunPython:
    return _refuse(table, key, ["UPDATE", "DELETE"])


def never_deleted(table: str, key: str = "id") -> migrations.RunPython:
    return _refuse(table, key, ["DELETE"])


def _refuse(table: str, key: str, verbs: list[str]) -> migrations.RunPython:
    def install(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
        statements = _postgresql if editor.connection.vendor == "postgresql" else _sqlite
        for statement in statements(table, key, verbs):
            editor.execute(statement, params=None)

    return migrations.RunPython(install, migrations.RunPython.noop)


def _postgresql(table: str, key: str, verbs: list[str]) -> list[str]:
    return [
        _POSTGRESQL_FUNCTION,
        f"DROP TRIGGER IF EXISTS protect_history ON {table}",
        f"CREATE TRIGGER protect_history BEFORE {' OR '.join(verbs)} OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION portal_protect_history()",
    ]


def _sqlite(table: str, key: str, verbs: list[str]) -> list[str]:
    conditions = dict.fromkeys(verbs, "")
    # INSERT OR REPLACE deletes a row without firing the DELETE trigger.
    conditions["INSERT"] = f"WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key})"  # noqa: S608
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_{verb.lower()} BEFORE {verb} ON {table} {condition} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is history: {verb} is refused'); END"
        for verb, condition in conditions.items()
    ]
