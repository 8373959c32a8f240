"""Exports as a reviewer gets them, and the database as somebody with its password edits it."""

import csv
import io
import json

from django.db import connection

from portal.audit.chain import GENESIS, link
from portal.audit.models import AuditEvent, ChainHead
from portal.evidence.exporting import export_report
from portal.evidence.keyring import load_keyring
from portal.evidence.proof.files import verify_file
from portal.evidence.reports import REPORTS


def export(portal, report="events", form="jsonl", who="auditor", **filters):
    given = {name.removesuffix("_"): value for name, value in filters.items()}
    return b"".join(export_report(portal.actor(who), REPORTS[report], form, given))


def verify(content, keys=None, copies=()):
    file = io.BufferedReader(io.BytesIO(content))
    return verify_file(file, keys or load_keyring().public, copies).manifest


def rows(portal, report, who="auditor", **filters):
    content = export(portal, report, who=who, **filters)
    *found, _ = map(json.loads, content.splitlines())
    assert verify(content)["rows"] == len(found)
    return found


def table(content, **options):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), **options))


def unprotected_events():
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP TRIGGER IF EXISTS protect_history ON audit_auditevent")
        else:
            for verb in ("update", "delete"):
                cursor.execute(f"DROP TRIGGER IF EXISTS audit_auditevent_{verb}")
    return AuditEvent.objects.order_by("sequence")


def edit_event(sequence, old, new):
    event = unprotected_events().get(sequence=sequence)
    assert old in event.body
    event.body = event.body.replace(old, new)
    event.save()


def recompute_hashes():
    previous, sequence = GENESIS, 0
    for event in unprotected_events():
        event.hash = previous = link(previous, event.body)
        event.save()
        sequence = event.sequence
    ChainHead.objects.update(sequence=sequence, hash=previous)
