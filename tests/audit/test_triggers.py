"""The database itself refuses to lose history, whatever code is talking to it."""

import pytest
from django.db import IntegrityError, connection, transaction

from portal.accounts.tokens import create_token
from portal.mappings.models import Exposure, LegacyExposure
from tests.support.documents import mapping

APPEND_ONLY = ["audit_auditevent", "changes_revision", "changes_approval"]
NEVER_DELETED = [
    *APPEND_ONLY,
    "audit_chainhead",
    "accounts_installationrole",
    "accounts_token",
    "changes_change",
    "mappings_exposure",
    "mappings_keyreference",
    "mappings_secretcontent",
    "tenants_keygrant",
    "tenants_membership",
    "tenants_namespacegrant",
]


@pytest.fixture(autouse=True)
def a_row_in_every_table(portal):
    portal.commit(mapping(to=["prod"]))
    create_token(portal.actor("admin"), "admin")
    names = ("delivery_id", "backend_id", "key", "valid_from", "authorised_by")
    LegacyExposure.objects.create(**Exposure.objects.values(*names).first())
    connection.check_constraints()  # PostgreSQL truncates no table that has checks pending.


def only_on(vendor):
    return pytest.mark.skipif(connection.vendor != vendor, reason=f"A statement of {vendor}")


def refused(statement):
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(statement)
    except IntegrityError as error:
        return "is history" in str(error)
    return False


def columns(table):
    with connection.cursor() as cursor:
        return [c.name for c in connection.introspection.get_table_description(cursor, table)]


def test_delete():
    assert [table for table in NEVER_DELETED if not refused(f"DELETE FROM {table}")] == []


def test_update():
    for table in APPEND_ONLY:
        column = columns(table)[1]
        assert refused(f"UPDATE {table} SET {column} = {column}")


@only_on("postgresql")
def test_truncate():
    assert [table for table in NEVER_DELETED if not refused(f"TRUNCATE {table} CASCADE")] == []


@only_on("sqlite")
def test_replace_by_primary_key():
    for table in NEVER_DELETED:
        assert refused(f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}")


@only_on("sqlite")
def test_replace_by_any_other_unique_value():
    for table in ("changes_revision", "tenants_membership", "accounts_token"):
        rest = ", ".join(name for name in columns(table) if name != "id")
        copy = f"SELECT 1000000, {rest} FROM {table} LIMIT 1"
        assert refused(f"INSERT OR REPLACE INTO {table} (id, {rest}) {copy}")
    assert refused("UPDATE OR REPLACE tenants_keygrant SET id = 1000000")
