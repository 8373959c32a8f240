"""What was signed before a restore, and what is signed after it."""

import json

from tests.support.processes import Installation

PRELUDE = """
import json, pathlib
from django.conf import settings
from portal.cli.accounts import COMMAND_LINE
from portal.evidence.checkpointing import verify_log
from portal.evidence.exporting import export_report
from portal.evidence.keyring import load_keyring, rotate_key
from portal.evidence.reports import REPORTS
from portal.operations import backups, keys
from tests.audit.support import verify
"""
BEFORE = """
keys.rotate_key_file(COMMAND_LINE, settings.ENCRYPTION_KEY_FILE)
verify_log()
backups.back_up(COMMAND_LINE, settings.DATA_DIR / "backup.zip", with_keys=True)
rotate_key(COMMAND_LINE)
verify_log()
print(load_keyring().signing.public)
"""
AFTER = """
verify_log()
print(verify(b"".join(export_report(COMMAND_LINE, REPORTS["events"], "jsonl", {})))["key"])
print(b"".join(export_report(COMMAND_LINE, REPORTS["exceptions"], "jsonl", {})).decode())
"""


def test_checkpoints_hold_after_a_restore_and_a_retired_key_stays_retired(tmp_path):
    installation = Installation(tmp_path)
    newest_key = installation.python(PRELUDE + BEFORE).strip()
    for file in installation.data.glob("portal.sqlite3*"):
        file.unlink()
    installation.succeeds("restore", installation.data / "backup.zip")

    key, *exceptions, _ = installation.python(PRELUDE + AFTER).strip().splitlines()
    assert key == newest_key
    assert [json.loads(line)["kind"] for line in exceptions] == ["restored-log"]
