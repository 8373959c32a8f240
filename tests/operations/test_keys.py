import os
import stat
import time

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client

from portal.accounts import second_factor
from portal.accounts.models import SecondFactor
from portal.evidence.checkpointing import verify_log
from portal.evidence.keyring import load_keyring, rotate_key
from portal.keyfiles import new_key, write_whole
from portal.operations import keys
from portal.operations.doctor import examine
from portal.operations.models import KeyCheck
from tests.support.fixtures_portal import SYSTEM


def finding(name):
    return next(finding for finding in examine() if finding.name == name)


def test_a_rotation_reaches_every_encrypted_column(portal, key_file):
    keys.check_key()
    SecondFactor.objects.create(
        user=portal.user("admin"), ciphertext=second_factor.new_secret(), last_step=0
    )
    keys.rotate_key_file(SYSTEM, key_file)

    newest = key_file.read_text().split()[:1]
    for model in (model for model in apps.get_models() if hasattr(model, "ciphertext")):
        stored = model.objects.values_list("ciphertext", flat=True)
        assert {keys.opens(ciphertext, newest) for ciphertext in stored} == {True}, model


def test_a_web_process_with_the_wrong_key_is_not_ready(db, key_file):
    assert Client().get("/readyz").status_code == 200
    assert not KeyCheck.objects.exists()  # A probe writes nothing.
    keys.check_key()
    assert Client().get("/readyz").status_code == 200
    key_file.write_text(new_key())
    answer = Client().get("/readyz")
    assert (answer.status_code, answer.json()) == (503, {"status": "wrong encryption key"})


def test_the_doctor_notices_a_replaced_signing_key_and_its_advice_works(empty_portal, key_file):
    verify_log()
    lost, file = load_keyring().signing.public, key_file.with_name("signing.key")
    file.write_text(present := new_key())
    assert (finding("keys").is_well, f",public:{lost}" in finding("keys").text) == (False, True)
    file.write_text(f"{present},public:{lost}")
    assert finding("keys").is_well


def test_a_lost_signing_key_stops_start_up_and_is_not_replaced(empty_portal, key_file):
    rotate_key(SYSTEM)
    verify_log()
    keys.check_key()
    (file := key_file.with_name("signing.key")).unlink()
    with pytest.raises(ImproperlyConfigured, match="Restore signing"):
        keys.check_key()
    assert not file.exists()


def test_a_second_factor_is_set_up_across_a_rotation(empty_portal, key_file):
    shown = second_factor.new_secret()
    secret, code = second_factor.reveal(shown), second_factor.generator(shown).generate(time.time())
    keys.rotate_key_file(SYSTEM, key_file)
    second_factor.enable(empty_portal.actor("admin"), shown, code.decode())

    key_file.write_text(key_file.read_text().split()[0])
    assert second_factor.reveal(SecondFactor.objects.get().ciphertext) == secret
    assert second_factor.reveal(second_factor.resume_or_start(shown)) != secret


def test_the_doctor_notices_a_later_releases_database(db):
    MigrationRecorder.Migration.objects.create(app="audit", name="9999_later")
    assert "later release" in finding("database").text


def test_a_key_files_new_name_is_on_disk_before_the_key_is_used(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    write_whole(tmp_path / "key", "text")
    assert synced == [(tmp_path / "key").stat().st_ino, tmp_path.stat().st_ino]


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can write another user's file.")
def test_a_key_file_that_root_replaces_keeps_its_owner(key_file):
    os.chown(key_file, 10001, -1)
    write_whole(key_file, new_key())
    assert (key_file.stat().st_uid, stat.S_IMODE(key_file.stat().st_mode)) == (10001, 0o600)
