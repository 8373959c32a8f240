"""Whatever is done to an export, in any format, the verifier names the first record affected."""

import csv
import io
import json
import random
import re

import pytest

from portal.audit.chain import GENESIS, link
from portal.documents.canonical import canonical_json
from portal.evidence.ocsf import OcsfLines
from portal.evidence.proof import reading
from portal.evidence.proof.errors import NotIntact
from portal.evidence.proof.keys import SigningKey
from portal.evidence.proof.records import Prover
from portal.evidence.proof.writing import Csv, SignedFile
from portal.evidence.reports.events import REPORT, EventLines
from tests.audit.support import table, verify

KEY, OTHER_KEY = SigningKey(bytes(32)), SigningKey(b"1" * 32)
FORMATS = {"jsonl": EventLines(), "csv": Csv(REPORT.columns), "ocsf": OcsfLines()}
TIME = "2030-01-02T03:04:05.000000Z"
COUNT = 1100


def events(count, reason):
    previous = GENESIS
    for number in range(1, count + 1):
        event = dict.fromkeys(REPORT.columns[:-1], "") | {"sequence": number, "time": TIME}
        event |= {"action": "mapping.update", "actor_name": "alice", "reason": reason}
        previous = link(previous, text := canonical_json(event))
        yield event | {"hash": previous, "text": text}


def signed(form, count=COUNT, key=KEY, reason="Zürich"):
    rows = list(events(count, reason))
    log = {"whole": True, "sequence": count, "hash": rows[-1]["hash"] if rows else GENESIS}
    manifest = {"report": "events", "created_at": TIME, "log": log}
    return b"".join(SignedFile(key, FORMATS[form], rows, lambda: manifest))


def check(content):
    return verify(content, [KEY.public])


def complaint(content):
    with pytest.raises(NotIntact) as caught:
        check(content)
    return str(caught.value)


class File:
    def __init__(self, form):
        self.lines = signed(form).splitlines(keepends=True)
        self.heading = self.lines.pop(0) if form == "csv" else b""

    def complaint(self, lines):
        return complaint(self.heading + b"".join(lines))


@pytest.fixture(scope="module", params=FORMATS)
def file(request):
    return File(request.param)


@pytest.mark.parametrize("number", [2, 499, 500, 501, COUNT])
def test_the_first_wrong_record_is_named(file, number):
    before, (record, following, *after) = file.lines[: number - 1], file.lines[number - 1 :]
    forged = record.replace(b"alice", b"mallory")
    for word, middle in (
        ("edited", [forged, following.replace(b"alice", b"mallory")]),
        ("removed", [following]),
        ("inserted", [forged, record, following]),
        ("inserted", [before[0], record, following]),
        ("inserted", [following, record, following]),
        ("inserted", [b"anything\n", record, following]),
        ("reordered", [following, record]),
    ):
        message = file.complaint([*before, *middle, *after])
        assert message.startswith(
            f"Record {number} (line {number + bool(file.heading)}) was {word}"
        )


def test_a_cut_at_either_end(file):
    assert "cut at its start" in file.complaint(file.lines[3:])
    assert "cut at its start" in file.complaint(file.lines[-1:])
    assert f"cut at its end: record {COUNT + 1}" in file.complaint(file.lines[:-1])
    assert "cut at its end: record 501" in file.complaint(file.lines[:500])
    assert "cut or edited" in file.complaint([*file.lines[:7], file.lines[7][:60]])
    assert "no records" in file.complaint([])


def test_the_manifest_is_protected_too(file):
    edited = file.lines[-1].replace(b"2030", b"2031")
    assert "manifest" in file.complaint([*file.lines[:-1], edited])
    assert "inserted after the manifest" in file.complaint([*file.lines, file.lines[0]])
    promoted = re.sub(rb'"(5\.[-\w]{86}")', rb'"end.\1', file.lines[4])
    assert promoted != file.lines[4]
    assert "edited" in file.complaint([*file.lines[:4], promoted])


def test_recomputing_every_hash_does_not_hide_an_edit():
    lines, previous, prover = [], GENESIS, Prover(OTHER_KEY, "")
    for record in map(json.loads, signed("jsonl").splitlines()[:-1]):
        proof = record.pop("proof")
        del record["hash"]
        if record["sequence"] == 700:
            record["actor_name"] = "mallory"
        previous = link(previous, text := canonical_json(record))
        row = {"text": text, "hash": previous}
        resigned = EventLines().line(row, prover.prove)
        kept = EventLines().line(row, lambda _, proof=proof: proof)
        lines.append((kept, kept if record["sequence"] < 700 else resigned))
    for attempt in zip(*lines, strict=True):
        assert complaint("".join(attempt).encode()).startswith("Record 700 (line 700) was edited")


def test_another_key_is_named():
    assert OTHER_KEY.public in complaint(signed("jsonl", 3, OTHER_KEY))


@pytest.mark.parametrize("form", FORMATS)
def test_no_byte_can_change(form):
    content, randomly = signed(form, 2), random.Random(1)
    for position in range(len(content) - 1, 2, -3):
        if content[position] not in b"\r\n":
            other = randomly.choice(
                [byte for byte in b'Aa0",{\\\0\xff' if byte != content[position]]
            )
            complaint(content[:position] + bytes([other]) + content[position + 1 :])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("count", [0, 3])
def test_it_may_be_saved_in_any_usual_way(form, count):
    text = signed(form, count, reason="Zürich\r\nand\u2028more\rlines").decode("utf-8-sig")
    plain = text.replace("\r\n", "\n")
    for saved in (
        plain.encode(),
        plain.replace("\n", "\r\n").encode("utf-8-sig"),
        plain.replace("\n", "\r").encode(),
        plain.encode("utf-16"),
        plain.rstrip().encode(),
        f"\n{plain}\n \n".encode(),
    ):
        assert check(saved)["rows"] == count


def test_csv_may_be_quoted_and_separated_otherwise_but_not_renamed():
    content, saved = signed("csv", 3), io.StringIO()
    csv.writer(saved, delimiter=";").writerows(csv.reader(content.decode("utf-8-sig").splitlines()))
    assert check(saved.getvalue().encode())["rows"] == 3
    assert "heading" in complaint(content.replace(b"before,after", b"after,before"))
    assert "cut at its start" in complaint(content.split(b"\n", 1)[1])


def test_no_row_can_hide_in_the_last_cell_of_the_heading():
    forged = signed("csv", 3).replace(b",proof\r\n", b',"x,proof\r\n0,forged,row"\r\n', 1)
    assert "heading" in complaint(forged)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1"])
def test_no_cell_runs_as_a_formula(text):
    content = signed("csv", 1, reason=text)
    assert "'" in table(content)[0]["reason"]
    for delimiter in ",;\t":
        cells = csv.reader(io.StringIO(content.decode(), newline=""), delimiter=delimiter)
        assert not [cell for row in cells for cell in row if re.match(r"\s*[-+=@]|[\t\r]", cell)]


def test_csv_suits_excel():
    content = signed("csv", 1, reason="é\0\ud800" + "\N{KEY}" * 40_000)
    assert content.startswith(b"\xef\xbb\xbfsequence,")
    cell = table(content)[0]["reason"]
    assert cell.startswith("é\ufffd\ufffd\N{KEY}")
    assert cell.endswith("JSON Lines has all of it]")
    assert len(cell.encode("utf-16-le")) // 2 < 32_767
    assert check(content)["rows"] == 1


def test_an_endless_record_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_RECORD", 5000)
    assert "longer than any" in complaint(b"x" * 6000)
    assert "longer than any" in complaint(b"a,proof\n" + b'"\n",' * 6000)


def test_the_format_never_changes():
    """If this fails, no export that a reviewer holds verifies any more."""
    content = (
        b'{"user":"alice","proof":"1.ayMC40B-TJSnRqbKZFd8hAh9aUi_Ej4nejAHvZkCmF2idYo3wKHdLqx_g'
        b'q9HMvZa1a_ml7x8QVMnHrwS3JGmDg"}\n{"manifest":{"report":"access","manifest_version":1,'
        b'"format":"jsonl","rows":1,"digest":"046970ca11257d612656d54c8310deaa4bf4e165eb9e8e27'
        b'a10c791920572373","key":"O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"},"proof":"end.'
        b"2.r6wBtMQFrKiVh0pRKPS6fMGCYfIZbpL70K8Yt7pctDiiTZpT51zS4SbuzJFgyjHhO8UUE6qvwCx104Z3rD"
        b'6PDA"}\n'
    )
    assert check(content)["rows"] == 1
