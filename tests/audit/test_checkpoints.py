"""The live log against somebody who can rewrite the database, but lacks the key."""

import json
import stat
from dataclasses import replace

import pytest
from django.utils import timezone

from portal.audit import log
from portal.audit.models import AuditEvent, ChainHead
from portal.evidence import checkpointing
from portal.evidence.checkpointing import verify_log
from portal.evidence.keyring import load_keyring, rotate_key
from portal.evidence.models import Verification
from portal.evidence.proof.checkpoints import Checkpoint, checkpoints_in
from portal.evidence.proof.errors import NotIntact, Unusable
from portal.evidence.proof.keys import SigningKey, from_pem
from portal.operations.keys import rotate_key_file
from portal.refusals import Conflict
from tests.api.client import Caller
from tests.audit.support import edit_event, export, recompute_hashes, unprotected_events, verify
from tests.support.fixtures_portal import SYSTEM
from tests.support.jobs import run_due_jobs
from tests.web.pages import visit


def checkpoints(portal):
    return [Checkpoint.of(event["detail"]) for event in portal.events(action="audit.checkpoint")]


def edit():
    edit_event(3, '"reason":""', '"reason":"x"')


def edit_and_recompute():
    edit()
    recompute_hashes()


def erase_the_checkpoint_too():
    checkpoint = unprotected_events().get(action="audit.checkpoint")
    unprotected_events().filter(sequence__gte=checkpoint.sequence).delete()
    edit_and_recompute()


def sign_with_another_key():
    old = unprotected_events().get(action="audit.checkpoint")
    erase_the_checkpoint_too()
    forged = replace(Checkpoint.of(old.content["detail"]), hash=ChainHead.objects.get().hash)
    detail = vars(forged.signed_by(SigningKey(bytes(32))))
    log.record(SYSTEM, log.Entry("audit.checkpoint", detail=detail))


def cut_the_end():
    unprotected_events().filter(sequence__gt=5).delete()
    recompute_hashes()


def insert_outside(sequence):
    event = AuditEvent.objects.get(sequence=3)
    event.sequence = sequence
    event.save(force_insert=True)


ATTACKS = {
    lambda: insert_outside(0): "Event 0 was inserted",
    lambda: insert_outside(10**6): "Event 1000000 was inserted",
    lambda: unprotected_events().update(change_id=None): "index columns",
    edit: "Event 3 does not match its hash",
    lambda: edit_event(3, '{"action"', "\nnot json"): "Event 3 does not match its hash",
    lambda: unprotected_events().filter(sequence=3).delete(): "Event 3 is missing",
    lambda: unprotected_events().filter(sequence=3).update(tenant="x"): "columns of event 3",
    edit_and_recompute: "rewritten between events 1 and",
    erase_the_checkpoint_too: "rewritten between events 1 and",
    sign_with_another_key: "rewritten between events 1 and",
    cut_the_end: r"Events \d+ to \d+ are missing",
}


def test_a_checkpoint_signs_the_head_and_an_idle_log_gets_no_more(portal):
    head = ChainHead.objects.get()
    run_due_jobs(checkpointing.JOB)
    verify_log()
    [checkpoint] = checkpoints(portal)
    assert (checkpoint.sequence, checkpoint.hash) == (head.sequence, head.hash)
    assert checkpoint.is_signed
    assert not replace(checkpoint, sequence=1).is_signed
    assert AuditEvent.objects.count() == head.sequence + 1

    assert "intact up to event" in visit(portal, "auditor", "/audit/").text
    verify_log()
    assert len(checkpoints(portal)) == 2


@pytest.mark.parametrize(("attack", "finding"), ATTACKS.items(), ids=range(len(ATTACKS)))
def test_a_broken_log_is_announced_once_and_never_signed_as_intact(portal, attack, finding):
    verify_log()
    attack()
    signed = checkpoints(portal)
    for form, filters in (("jsonl", {}), ("ocsf", {}), ("csv", {"tenant": "payments"})):
        with pytest.raises(NotIntact, match=f"log is broken.*{finding}"):
            verify(export(portal, form=form, **filters))
    verify_log()
    verify_log()
    assert checkpoints(portal) == signed
    assert AuditEvent.objects.filter(action="audit.broken").count() == 1
    assert "The audit log is broken." in visit(portal, "auditor", "/audit/").text
    assert Caller("auditor").get("audit/verification/")["state"] == "broken"


def test_an_unknown_key_is_a_fault_until_it_is_restored(portal, settings):
    rotate_key(SYSTEM)
    verify_log()
    file = settings.DATA_DIR / "signing.key"
    saved = file.rename(file.with_name("saved"))
    verify_log()
    assert "unknown key" in Verification.objects.get().fault
    saved.replace(file)
    verify_log()
    assert Verification.objects.get().state == "intact"


def test_a_copy_kept_elsewhere_catches_what_the_portal_cannot(portal, settings):
    early = export(portal)
    verify_log()
    body = json.dumps({"type": "audit.checkpoint", "data": portal.events()[-1]}, indent=2)
    copies = checkpoints_in(body)
    assert verify(export(portal), copies=copies)
    with pytest.raises(Unusable, match="newer than this export"):
        verify(early, copies=copies)

    erase_the_checkpoint_too()
    next(settings.DATA_DIR.glob("checkpoint-*")).unlink()
    with pytest.raises(NotIntact, match="rewritten"):
        verify(export(portal), copies=copies)


def test_a_result_that_no_worker_renews_is_not_shown_as_intact(portal):
    auditor = Caller("auditor")
    assert auditor.post("audit/verification/")["state"] == "unchecked"
    run_due_jobs(checkpointing.JOB)
    assert auditor.get("audit/verification/")["state"] == "intact"
    long_ago = timezone.now() - 3 * checkpointing.INTERVAL
    Verification.objects.update(checked_at=long_ago, next_due_at=long_ago + checkpointing.INTERVAL)
    assert auditor.get("audit/verification/")["state"] == "stale"


@pytest.mark.parametrize("in_environment", [False, True])
def test_old_exports_and_checkpoints_outlive_rotations(
    portal, settings, monkeypatch, in_environment
):
    if in_environment:
        monkeypatch.setenv("PORTAL_ENCRYPTION_KEY", settings.ENCRYPTION_KEY)
    exports = []
    for _ in range(3):
        settings.SIGNING_KEYS = rotate_key(SYSTEM) or "" if exports else ""
        verify_log()
        exports.append(export(portal))
    keys = from_pem(Caller("stranger").request("GET", "audit/key.pem").getvalue().decode())
    assert [verify(content, keys)["key"] for content in exports] == keys[::-1]
    assert len(set(keys)) == 3

    file = settings.DATA_DIR / "signing.key"
    assert file.exists() != in_environment
    seed = (settings.SIGNING_KEYS or file.read_text()).split(",")[0]
    assert seed.encode() not in exports[-1]
    assert in_environment or stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize("has_file", [False, True])
def test_rotating_the_encryption_key_leaves_the_signing_key(portal, settings, has_file):
    file = settings.DATA_DIR / "encryption.key"
    file.write_text(settings.ENCRYPTION_KEY)
    settings.ENCRYPTION_KEY_FILE = file
    verify_log()
    before = export(portal)
    if not has_file:  # As after a restore that was given only the encryption key.
        (settings.DATA_DIR / "signing.key").unlink()
    rotate_key_file(SYSTEM, file)
    file.write_text(file.read_text().split()[0])
    verify_log()
    assert Verification.objects.get().state == "intact"
    assert verify(export(portal), copies=checkpoints(portal))["key"] == verify(before)["key"]


def test_machines_that_share_only_the_encryption_key_sign_alike(settings, monkeypatch, tmp_path):
    embedded = load_keyring().public
    monkeypatch.setenv("PORTAL_ENCRYPTION_KEY", settings.ENCRYPTION_KEY)
    settings.DATA_DIR = tmp_path
    assert load_keyring().public == embedded


def test_a_damaged_key_file_is_named_and_left_alone(portal, settings):
    (settings.DATA_DIR / "signing.key").write_text("half")
    with pytest.raises(Conflict, match=r"signing\.key is damaged"):
        export(portal)
    assert (settings.DATA_DIR / "signing.key").read_text() == "half"
