import io
import json
import random
import zipfile
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accounts import users
from portal.evidence import pack_building, packs
from portal.evidence.keyring import load_keyring
from portal.evidence.models import Pack, PackPart
from portal.evidence.proof.errors import NotIntact
from portal.evidence.proof.packs import verify_folder
from portal.refusals import Conflict
from tests.api.client import Caller, problem
from tests.audit.support import edit_event, export, verify
from tests.support.documents import mapping
from tests.support.fixtures_portal import SYSTEM
from tests.support.jobs import run_due_jobs


def build(who="auditor", **body):
    caller = Caller(who)
    path = f"audit/packs/{caller.post('audit/packs/', body)['id']}/"
    assert problem(caller.request("GET", f"{path}download/"), 409)["code"] == "not-ready"
    run_due_jobs(packs.JOB)
    assert caller.get(path)["progress"] == 100
    return caller.request("GET", f"{path}download/").getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def pack(portal, monkeypatch):
    monkeypatch.setattr(pack_building, "_PART_BYTES", 4096)
    portal.commit(mapping(to=["prod"]), reason="<img src=x>")
    portal.commit(mapping("index", "search"))
    portal.commit_removal()
    return build(time_zone="Europe/Berlin")


def test_a_pack_verifies_as_it_is_unzipped_and_zipped_again(pack, tmp_path):
    files = unzipped(pack)
    reports = ("events", "changes", "access", "exposure", "exceptions")
    names = {f"{report}.{ending}" for report in reports for ending in ("jsonl", "csv")}
    assert set(files) == names | {"summary.html", "key.pem", "manifest.jsonl"}
    assert verify(pack)["period"]["time_zone"] == "Europe/Berlin"
    summary = files["summary.html"].decode()
    assert f"<strong>{len(files['events.jsonl'].splitlines()) - 1}</strong>events" in summary
    assert "unfinished-removal" in summary

    for name, text in files.items():
        (tmp_path / name).write_bytes(text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert verify_folder(tmp_path, load_keyring().public).vouched_for == 0
    assert verify(
        zipped({f"pack/{n}": text for n, text in files.items()} | {"__MACOSX/pack/._x": ""})
    )


def test_the_file_and_record_that_were_tampered_with_are_named(portal, pack):
    files = unzipped(pack)
    lines = files["access.jsonl"].splitlines(keepends=True)
    for finding, changed in {
        r"access\.jsonl: Record 2 .* removed": {"access.jsonl": b"".join([lines[0], *lines[2:]])},
        r"access\.jsonl was replaced": {"access.jsonl": export(portal, "access", role="viewer")},
        r"summary\.html was edited": {"summary.html": files["summary.html"] + b"."},
        r"manifest\.jsonl was replaced": {"manifest.jsonl": files["access.jsonl"]},
        r"'more\.csv' was inserted": {"more.csv": ""},
        r"'__MACOSX' was inserted": {"__MACOSX/access.csv": ""},
        r"'Thumbs\.db' was inserted": {"Thumbs.db/access.csv": ""},
        r"inserted.*unsafe name": {"../summary.html": ""},
        r"'key\.pem' was inserted": {"key.pem/more.csv": ""},
    }.items():
        with pytest.raises(NotIntact, match=finding):
            verify(zipped(files | changed))
    del files["exceptions.csv"]
    with pytest.raises(NotIntact, match=r"exceptions\.csv was removed"):
        verify(zipped(files))


def test_a_zip_holds_nothing_that_its_index_leaves_out(pack):
    with zipfile.ZipFile(hidden := io.BytesIO(pack), "a") as archive:
        archive.writestr("forged.csv", "key")
        archive.filelist.pop()
    for content in (zipped({"exposure.csv": "forged"}) + pack, hidden.getvalue()):
        with pytest.raises(NotIntact, match="index does not list"):
            verify(content)


def test_a_damaged_zip_is_refused_or_holds_the_same(pack):
    randomly, refused = random.Random(1), 0
    for _ in range(100):
        damaged = bytearray(pack)
        position = randomly.choice([randomly.randrange(len(pack)), -randomly.randrange(1, 900)])
        damaged[position] ^= 1 << randomly.randrange(8)
        try:
            verify(bytes(damaged))
        except NotIntact:
            refused += 1
        else:
            assert unzipped(bytes(damaged)) == unzipped(pack)
    assert refused > 50
    with pytest.raises(NotIntact, match="cut or damaged"):
        verify(pack[:-100])


def test_an_owners_pack_has_their_tenant_alone(portal, pack):
    files = unzipped(build("search-owner"))
    assert not [name for name, text in files.items() if b"payments" in text]
    assert json.loads(files["exposure.jsonl"].splitlines()[0])["mapping"] == "index"


def test_a_pack_goes_with_the_role_that_showed_it(portal):
    users.set_roles(SYSTEM, "payments-owner", ["auditor"])
    build("payments-owner")
    users.set_roles(SYSTEM, "payments-owner", [])
    path = f"audit/packs/{Pack.objects.get().id}/download/"
    problem(Caller("payments-owner").request("GET", path), 403)

    waiting = packs.request_pack(portal.actor("auditor"), {})
    users.set_roles(SYSTEM, "auditor", [])
    run_due_jobs(packs.JOB)
    assert Pack.objects.get(id=waiting.id).state == "failed"


def test_a_pack_of_a_broken_log_says_so(portal):
    edit_event(3, '"reason":""', '"reason":"x"')
    content = build()
    assert b"The audit log is broken." in unzipped(content)["summary.html"]
    with pytest.raises(NotIntact, match="Event 3"):
        verify(content)


def test_a_build_that_keeps_dying_is_given_up(portal, monkeypatch):
    pack = packs.request_pack(portal.actor("auditor"), {})
    monkeypatch.setattr(pack_building, "to_pem", None)
    for _ in range(3):
        with pytest.raises(TypeError):
            pack_building.build_pack(str(pack.id))
    pack_building.build_pack(str(pack.id))
    assert Pack.objects.get().state == "failed"


def test_packs_cannot_fill_the_database(portal, pack):
    for _ in range(packs.MAX_PENDING):
        packs.request_pack(portal.actor("auditor"), {})
    with pytest.raises(Conflict):
        packs.request_pack(portal.actor("auditor"), {})
    for _ in range(packs.MAX_KEPT):
        Pack.objects.update(state="failed")
        packs.request_pack(portal.actor("auditor"), {})
    run_due_jobs("audit-upkeep")
    assert (Pack.objects.count(), PackPart.objects.count()) == (packs.MAX_KEPT, 0)

    Pack.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert not Caller("auditor").list("audit/packs/")
