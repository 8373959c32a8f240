"""Evidence from the product's own processes, and the chain under rival and dying writers."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

from portal.processes import Children, wait_until
from tests.support.processes import COMMAND

PRELUDE = """
import os, sys, time
from portal.cli.startup import start_django; start_django()
from portal.actors import Actor
from portal.audit import log
actor = Actor.system("test")
"""
WRITER = """
print(flush=True); sys.stdin.readline()
for number in range(40):
    try:
        with log.writing():
            log.record(actor, log.Entry("test.kept" if number % 4 else "test.undone"))
            1 / (number % 4)
    except ZeroDivisionError:
        pass
"""
DYING = """
with log.writing():
    log.record_all(actor, [log.Entry("test.undone") for _ in range(2000)])
    print(flush=True); time.sleep(600)
"""
SNAPSHOT = """
import threading
from portal.accounts import tokens
from portal.evidence.exporting import export_report
from portal.evidence.reports import REPORTS, access, base
access.in_batches = lambda rows: base.in_batches(rows, 1)
export = export_report(actor, REPORTS["access"], "jsonl", {})
def revoke(row):
    writer = threading.Thread(target=lambda: [
        tokens.revoke_token(actor, token.id) for token in tokens.tokens_for(actor)
    ])
    writer.start(); writer.join()
export.on_row = revoke
print(b"".join(export).decode().splitlines()[-2], tokens.tokens_for(actor).count(), sep="\\n")
"""


def start(installation, code, stack):
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "portal.settings"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = stack.enter_context(
        subprocess.Popen([sys.executable, "-c", PRELUDE + code], env=env, **pipes)
    )
    stack.callback(child.kill)
    return child


def test_rival_and_killed_writers_leave_no_gap_and_the_feed_skips_nothing(installation):
    auditor = installation.add_users({"auditor": ["auditor"]})["auditor"]
    fed, cursor = [], "0"
    with ExitStack() as stack:
        installation.start_web(stack.enter_context(Children()))
        writers = [start(installation, WRITER, stack) for _ in range(8)]
        assert all(writer.stdout.readline() for writer in writers)
        dying = start(installation, DYING, stack)
        assert dying.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        dying.send_signal(signal.SIGKILL)
        while True:
            is_over = all(writer.poll() is not None for writer in writers)
            batch = auditor.get("audit/feed/", after=cursor, limit=25)
            fed, cursor = fed + batch["events"], batch["cursor"]
            if is_over and not batch["events"]:
                break
        assert [writer.returncode for writer in writers] == [0] * 8
        installation.env |= {"PORTAL_URL": installation.url, "PORTAL_TOKEN": auditor.token}
        exported = installation.run("audit", "export", "events")

    assert (exported.returncode, "followed from event 1" in exported.stderr) == (0, True)
    events = [json.loads(line) for line in exported.stdout.splitlines()[:-1]]
    # The record of a poll that met a writer is put aside, and may be appended after the last poll.
    assert [event["hash"] for event in fed] == [event["hash"] for event in events[: len(fed)]]
    assert {event["action"] for event in events[len(fed) :]} <= {"audit.read", "audit.export"}
    assert [e["action"] for e in events if e["actor_name"] == "test"] == ["test.kept"] * 8 * 30


def test_a_report_is_a_snapshot_that_holds_up_no_writer(installation):
    installation.add_users({"a": ["auditor"], "b": ["auditor"]})
    last, tokens_left = installation.python(PRELUDE + SNAPSHOT).splitlines()
    row = json.loads(last)
    assert (row["user"], row["holder"], row["valid_to"], tokens_left) == ("b", "token", None, "0")


def test_a_reviewer_takes_evidence_away_and_verifies_it_offline(installation, tmp_path):
    auditor = installation.add_users({"auditor": ["auditor"]})["auditor"]
    installation.env |= {"PORTAL_URL": installation.url, "PORTAL_TOKEN": auditor.token}
    events, pack, key, copy = (tmp_path / name for name in ("e.jsonl", "p.zip", "k.pem", "c.json"))
    with installation.serving():
        wait_until(lambda: auditor.get("audit/verification/")["state"] == "intact", "a checkpoint")
        copy.write_bytes(auditor.request("GET", "audit/events/", action="audit.checkpoint").data)
        events.write_bytes(auditor.request("GET", "audit/events.jsonl").data)
        assert installation.run("audit", "rotate-key").returncode == 0
        assert installation.run("audit", "export", "pack", "-o", pack).returncode == 0
        refused = installation.run("audit", "export", "access", "--where", "rol=x", "-o", events)
        assert (refused.returncode, "role" in refused.stderr) == (1, True)
        key.write_bytes(auditor.request("GET", "audit/key.pem").data)

    def verify(*arguments):
        argv = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "audit", "verify", *arguments]
        env = os.environ | {"PORTAL_DATA_DIR": str(tmp_path / "none")}
        done = subprocess.run(argv, env=env, capture_output=True, text=True)
        assert "django" not in done.stderr
        assert "Traceback" not in done.stderr
        return done.returncode, (done.stdout or done.stderr.splitlines()[-1]).splitlines()[0]

    for file in (events, pack):
        assert verify(file, "--key", key, "--checkpoint", copy) == (0, "Intact and complete.")
    events.write_bytes(events.read_bytes().replace(b"token.create", b"token.revoke"))
    assert verify(events, "--key", key) == (1, "NOT intact. Record 2 (line 2) was edited.")
    assert verify(key, "--key", key)[0] == 1
    assert verify(events, "--key", pack)[0] == verify(tmp_path / "absent", "--key", key)[0] == 2
    assert not (tmp_path / "none").exists()
