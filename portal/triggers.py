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


def append_only(table: str) -> migrations.RunPython:
    return _refuse(table, ["UPDATE", "DELETE"])


def never_deleted(table: str) -> migrations.RunPython:
    return _refuse(table, ["DELETE"])


def _refuse(table: str, verbs: list[str]) -> migrations.RunPython:
    def install(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
        if editor.connection.vendor == "postgresql":
            statements = _postgresql(table, verbs)
        else:
            statements = _sqlite(table, verbs, _collisions(editor, table))
        for statement in statements:
            editor.execute(statement, params=None)

    return migrations.RunPython(install, migrations.RunPython.noop)


def _postgresql(table: str, verbs: list[str]) -> list[str]:
    return [
        _POSTGRESQL_FUNCTION,
        f"DROP TRIGGER IF EXISTS protect_history ON {table}",
        f"CREATE TRIGGER protect_history BEFORE {' OR '.join(verbs)} OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION portal_protect_history()",
    ]


def _collisions(editor: BaseDatabaseSchemaEditor, table: str) -> list[str]:
    """Return a condition for each way in which a new row can clash with a stored one."""
    conditions = ["rowid = NEW.rowid"]
    with editor.connection.cursor() as cursor:
        cursor.execute('SELECT name, partial FROM pragma_index_list(%s) WHERE "unique"', [table])
        for index, is_partial in cursor.fetchall():
            cursor.execute("SELECT name FROM pragma_index_info(%s)", [index])
            terms = [f'"{column}" = NEW."{column}"' for (column,) in cursor.fetchall()]
            if is_partial:  # In these tables, such an index covers the current rows.
                terms += ["valid_to IS NULL", "NEW.valid_to IS NULL"]
            conditions.append(" AND ".join(terms))
    return conditions


def _sqlite(table: str, verbs: list[str], collisions: list[str]) -> list[str]:
    def when_any(among: str) -> str:
        tests = (f"EXISTS (SELECT 1 FROM {table} WHERE {among}{c})" for c in collisions)  # noqa: S608
        return "WHEN " + " OR ".join(tests)

    # OR REPLACE deletes the row that it clashes with, without firing the DELETE trigger.
    conditions = {"INSERT": when_any(""), "UPDATE": when_any("rowid != OLD.rowid AND ")}
    conditions |= dict.fromkeys(verbs, "")
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_{verb.lower()} BEFORE {verb} ON {table} {condition} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is history: {verb} is refused'); END"
        for verb, condition in conditions.items()
    ]
