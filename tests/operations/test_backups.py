"""What needs no second database. tests/system/test_backups.py restores."""

import json
import stat
from zipfile import ZipFile

import pytest

from portal.jobs.models import Job
from portal.operations import backups, keys, tables
from portal.refusals import Malformed
from tests.support.fixtures_portal import SYSTEM


@pytest.fixture
def backup(empty_portal, key_file):
    keys.check_key()
    backups.back_up(SYSTEM, file := key_file.with_name("backup.zip"), with_keys=True)
    return file


def test_one_wrong_bit_in_a_key_or_in_the_index_is_called_damage(backup):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    whole = backup.read_bytes()
    with ZipFile(backup) as archive:
        key, index = archive.getinfo("encryption.key"), archive.start_dir
    in_the_key = key.header_offset + 30 + len(key.filename) + key.compress_size // 2
    is_encrypted, method, place_of_the_index = index + 8, index + 10, len(whole) - 3
    for place in (in_the_key, is_encrypted, method, place_of_the_index):
        backup.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(Malformed, match="is damaged"):
            backups.verify(backup)


def test_rows_that_a_worker_left_in_an_empty_installation_give_way(db):
    Job.objects.create(id=1, kind="count-durations")
    lines = list(tables.dump(Job))
    Job.objects.update(id=2)
    tables.load(Job, lines)
    assert [json.loads(line)["id"] for line in tables.dump(Job)] == [1]
