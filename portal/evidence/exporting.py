"""Reports as pages and as signed files. Both are on the record before a row is read."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from importlib.metadata import version

from portal import clock
from portal.actors import Actor
from portal.audit import log
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.evidence import checkpointing
from portal.evidence.live_chain import LiveChain, Stored
from portal.evidence.ocsf import OcsfLines
from portal.evidence.periods import stamp
from portal.evidence.proof.writing import Csv, Format, JsonLines, SignedFile
from portal.evidence.reports.base import Report, Selection
from portal.evidence.reports.events import EventLines, event_rows, is_whole
from portal.evidence.snapshots import snapshot
from portal.jobs.queue import request_job

CONTENT_TYPES = {
    "jsonl": "application/jsonl",
    "ocsf": "application/jsonl",
    "csv": "text/csv; charset=utf-8",
}


def read_report(actor: Actor, report: Report, given: Mapping[str, str]) -> Selection:
    with log.attempt(actor, "audit.read", Ref("AuditLog", report.name)) as entry:
        selection = report.select(actor, given, clock.now())
        entry.detail = {"filtered_by": sorted(selection.filters)}
        log.record_reading(actor, entry)
    return replace(selection, is_for_page=True)


def export_report(actor: Actor, report: Report, form: str, given: Mapping[str, str]) -> "Export":
    with log.attempt(actor, "audit.export", Ref("AuditLog", report.name)) as entry, log.writing():
        filters = report.select(actor, given, clock.now()).filters
        entry.detail = {"format": form, "filters": dict(filters)}
        # Under the lock, so that the log ends with this event, and nothing older is uncommitted.
        selection = report.select(actor, filters, log.record(actor, entry).time)
        return Export(report, form, selection, LiveChain())


def describe(name: str, selection: Selection, chain: LiveChain) -> Json:
    """Return what every manifest says."""
    actor = selection.actor
    return {
        "report": name,
        "installation": chain.installation,
        "version": version("secret-portal"),
        "created_at": stamp(clock.now()),
        "requester": {"id": str(actor.id or ""), "name": actor.name, "token_id": actor.token_id},
        "filters": dict(selection.filters),
        "tenants": selection.tenants,
        "period": selection.period.as_dict(),
        "log": {"sequence": chain.head.sequence, "hash": chain.head.hash},
        **({"warning": selection.warning} if selection.warning else {}),
    }


class Export:
    """Iterate once for the bytes. `on_row` and `on_event` let a caller follow the work."""

    def __init__(self, report: Report, form: str, selection: Selection, chain: LiveChain) -> None:
        self.file_name, self.content_type = report.file_name(form), CONTENT_TYPES[form]
        self.on_row: Callable[[Json], None] = lambda row: None
        self.on_event: Callable[[int], None] = lambda sequence: None
        self._report, self._selection, self._chain = report, selection, chain
        self._manifest = describe(report.name, selection, chain)
        self._rows = self._event_rows() if report.rows is None else self._state_rows(report.rows)
        self.file = SignedFile(
            chain.keyring.signing, _format(report, form), self._rows, lambda: self._manifest
        )

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.file)

    def close(self) -> None:
        """End the snapshot at once, when the reader has gone."""
        self._rows.close()

    def _state_rows(
        self, rows: Callable[[Selection], Iterator[Json]]
    ) -> Generator[Json, None, None]:
        with snapshot(), closing(row for row in rows(self._selection)) as found:
            for row in found:
                self.on_row(row)
                yield row

    def _event_rows(self) -> Generator[Json, None, None]:
        first = last = None
        for row in event_rows(self._selection, self._events()):
            first, last = first or row["sequence"], row["sequence"]
            self.on_row(row)
            yield row
        fault = self._chain.walk.fault
        self._manifest["sequences"] = {"first": first, "last": last}
        self._manifest["log"] |= {
            "whole": is_whole(self._selection),
            "fault": fault and asdict(fault),
        }
        if fault:
            request_job(checkpointing.JOB)  # Which raises the alarm.

    def _events(self) -> Iterator[Stored]:
        self._chain.rewind()
        for event in self._chain.events():
            self.on_event(event.sequence)
            yield event


def _format(report: Report, form: str) -> Format:
    if form == "csv":
        return Csv(report.columns)
    if form == "ocsf":
        return OcsfLines()
    return JsonLines() if report.rows else EventLines()
