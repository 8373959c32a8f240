"""Backup, restore and the move to PostgreSQL, as commands on real databases."""

import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from portal.keyfiles import new_key
from portal.processes import Children
from tests.browser.browsing import add_cast
from tests.support.documents import mapping
from tests.support.processes import COMMAND, ApiClient, Installation
from tests.support.servers import postgres_server

# Every row as Django reads it, less what a backup or a restore adds.
FINGERPRINT = """
from django.apps import apps
from portal.documents.canonical import digest_of
from portal.operations.tables import stored_models
import json
for model in stored_models(apps):
    rows = model._base_manager.all()
    if model.__name__ == "AuditEvent":
        rows = rows.exclude(action__in=["installation.back-up", "installation.restore"])
    if model.__name__ != "ChainHead":
        texts = [json.dumps(row, default=str, sort_keys=True) for row in rows.values()]
        print(model._meta.label, len(texts), digest_of(sorted(texts)))
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    original = Installation(tmp_path_factory.mktemp("original"))
    add_cast(original, "build_scene(Portal(), 'Zoë \\\\ \\u2028 \"quoted\"')")
    original.token = original.succeeds("token", "create", "payments-owner").strip()
    original.backup = original.directory / "backup.zip"
    original.succeeds("backup", original.backup, "--with-keys")
    original.fingerprint = original.python(FINGERPRINT)
    return original


def assert_is_whole_and_works(installation, original):
    assert installation.python(FINGERPRINT) == original.fingerprint
    owner, folder = ApiClient(installation.url, original.token), installation.directory
    with Children() as children:
        installation.start_web(children)
        assert owner.apply(mapping("afterwards"))["state"] == "committed"
        for name in ("events.jsonl", "key.pem"):
            (folder / name).write_bytes(owner.request("GET", f"audit/{name}").data)
    installation.succeeds("audit", "verify", folder / "events.jsonl", "--key", folder / "key.pem")


def test_a_backup_restores_whole_on_another_machine(original, tmp_path):
    restored = Installation(tmp_path)
    assert "chain is intact" in restored.succeeds("restore", original.backup)
    assert_is_whole_and_works(restored, original)
    assert "holds an installation" in restored.fails("restore", original.backup)


def test_the_embedded_database_moves_to_postgresql_and_is_backed_up_there(original, tmp_path):
    with postgres_server(tmp_path / "pg") as server:
        moved = Installation(tmp_path, DATABASE_URL=server.url)
        shutil.copytree(original.data, moved.data)
        with closing(sqlite3.connect(moved.data / "portal.sqlite3")) as web_server:
            web_server.execute("SELECT * FROM audit_chainhead").fetchall()
            assert "Stop the portal" in moved.fails("move-to-postgresql")
        moved.succeeds("move-to-postgresql")
        assert [file.name for file in moved.data.glob("portal.*")] == ["portal.moved"]
        assert "set DATABASE_URL" in Installation(tmp_path).fails("serve")
        with (tmp_path / "postgresql.zip").open("wb") as file:
            subprocess.run([*COMMAND, "backup", "-"], env=moved.env, stdout=file, check=True)
        assert_is_whole_and_works(moved, original)

        keyless = Installation(tmp_path / "keyless", DATABASE_URL=server.url)
        assert "session.key is missing" in keyless.fails("run", "worker")
        assert not list(keyless.data.glob("*.key"))

    back = Installation(tmp_path / "back")
    assert "is not the key of this backup" in back.fails("restore", tmp_path / "postgresql.zip")
    shutil.copy(original.data / "encryption.key", back.data)
    with (tmp_path / "postgresql.zip").open("rb") as file:
        subprocess.run([*COMMAND, "restore", "-"], env=back.env, stdin=file, check=True)
    assert back.python(FINGERPRINT) == original.fingerprint


def test_an_earlier_releases_backup_is_migrated_and_a_rotated_key_stays(original, tmp_path):
    """The earlier release is this one, less an app and another app's last migration."""
    earlier = tmp_path / "earlier.zip"
    with zipfile.ZipFile(original.backup) as source, zipfile.ZipFile(earlier, "w") as copy:
        manifest = json.loads(source.read("manifest.json"))
        migrations = dict(manifest["migrations"]) | {"jobs": "0001_initial"}
        del migrations["posture"]
        copy.writestr("manifest.json", json.dumps(manifest | {"migrations": [*migrations.items()]}))
        for name in set(source.namelist()) - {"manifest.json"}:
            copy.writestr(name, source.read(name))

    restored = Installation(tmp_path)
    restored.succeeds("migrate", "posture")
    key_file = restored.data / "encryption.key"
    own_key = key_file.read_text()
    assert "migrated past the backup" in restored.fails("restore", earlier)
    assert key_file.read_text() == own_key

    for file in restored.data.glob("portal.sqlite3*"):
        file.unlink()
    key_file.write_text(rotated := f"{new_key()}\n{(original.data / key_file.name).read_text()}")
    restored.succeeds("restore", earlier)
    assert "up to date" in restored.run("doctor").stdout
    assert key_file.read_text() == rotated


def test_a_damaged_backup_is_named_before_anything_is_restored(original, tmp_path):
    empty, cut, edited = Installation(tmp_path), tmp_path / "cut.zip", tmp_path / "edited.zip"
    cut.write_bytes(original.backup.read_bytes()[:-2000])
    with zipfile.ZipFile(original.backup) as source, zipfile.ZipFile(edited, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"user.add", b"user.sub", 1))

    assert "is damaged" in empty.fails("restore", cut)
    assert "breaks at 1" in empty.fails("restore", edited)
    assert "is whole" in empty.succeeds("restore", original.backup, "--check")
    assert "exists already" in original.fails("backup", original.backup)
