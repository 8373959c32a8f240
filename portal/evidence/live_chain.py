"""Reads the stored log from its first event, checking it on the way and holding no lock."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q, Subquery

from portal.audit.chain import TIME_FORMAT
from portal.audit.models import AuditEvent, ChainHead
from portal.documents.canonical import Json, canonical_json
from portal.evidence.keyring import load_keyring
from portal.evidence.proof.checkpoints import Checkpoint, checkpoints_in
from portal.evidence.proof.walk import ChainWalk
from portal.fleet.models import Installation
from portal.keyfiles import write_whole

_BATCH = 2000
_INDEXED = ("tenant", "action", "actor_name", "outcome", "object_kind", "object_name")
_indexed_in = itemgetter(*_INDEXED)


class Stored(NamedTuple):
    sequence: int
    body: str
    hash: str
    time: datetime
    content: Json | None


class LiveChain:
    """The log as it was when this was made: later events are left out until `catch_up`."""

    def __init__(self) -> None:
        self.keyring = load_keyring()
        self.installation = str(Installation.objects.get().id)
        # Before the head, which a checkpoint that is made meanwhile would be ahead of.
        self._copies = checkpoints_in(self._copy.read_text()) if self._copy.exists() else []
        self.head = ChainHead.objects.get()
        self.rewind()

    @property
    def _copy(self) -> Path:
        return Path(settings.DATA_DIR) / f"checkpoint-{self.installation}.json"

    def keep_copy(self, checkpoint: Checkpoint) -> None:
        """Whoever rewrites the database can erase its checkpoints, but not this one."""
        write_whole(self._copy, canonical_json(asdict(checkpoint)) + "\n")

    def rewind(self) -> None:
        self.walk, self._read = ChainWalk(self.keyring.public, self._copies), 0

    def catch_up(self) -> None:
        self.head = ChainHead.objects.get()

    def events(self) -> Iterator[Stored]:
        """Yield those not read yet, past a fault too. `walk.fault` is final once they end."""
        rows = AuditEvent.objects.filter(sequence__lte=self.head.sequence).order_by("sequence")
        columns = rows.values_list("sequence", "body", "hash", "time", "change_id", *_INDEXED)
        while batch := list(columns.filter(sequence__gt=self._read)[:_BATCH]):
            for row in batch:
                sequence, body, stored_hash, time, change_id = row[:5]
                content = self.walk.step(body, stored_hash)
                # Pages and the feed find events by these columns, so an edit there hides one.
                if content and (
                    _indexed_in(content) != row[5:]
                    or content["time"] != time.strftime(TIME_FORMAT)
                    or content.get("change_id") != (change_id and str(change_id))
                ):
                    self.walk.fail(sequence, f"The index columns of event {sequence} were edited.")
                self._read = sequence
                yield Stored(sequence, body, stored_hash, time, content)
        self.walk.finish(self.head.sequence, self.head.hash)
        self._find_strays()

    def _find_strays(self) -> None:
        """Pages would show a row that is numbered outside the chain, where no walk meets it."""
        # The head of this very query, since the log may have grown meanwhile.
        head = Subquery(ChainHead.objects.values("sequence"))
        for outside in (Q(sequence__lt=1), Q(sequence__gt=head)):
            if stray := AuditEvent.objects.filter(outside).order_by("sequence").first():
                message = f"Event {stray.sequence} was inserted outside the chain."
                self.walk.fail(self.walk.sequence + 1, message)
