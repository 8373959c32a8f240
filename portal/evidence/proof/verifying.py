"""Checks an export in one pass and in bounded memory, and names the first record that is wrong."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import IO, NamedTuple

from portal.documents.canonical import Json
from portal.evidence.proof.checkpoints import Checkpoint
from portal.evidence.proof.errors import NotIntact, Unusable
from portal.evidence.proof.reading import PROOF_FIELD, ExportReader, Record
from portal.evidence.proof.records import Proof, extended
from portal.evidence.proof.walk import ChainWalk

_RECORDS_PER_SIGNATURE = 500
_HASH_FIELD = ',"hash":"'


class _Link(NamedTuple):
    position: int
    line: int
    proof: Proof
    digest: bytes


@dataclass(frozen=True)
class Verified:
    manifest: Json
    # The sequence of the last checkpoint that the chain was held to, if it was followed here.
    vouched_for: int | None = None


def verify_export(
    stream: IO[bytes], keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    """`copies` are checkpoints kept elsewhere, to which a whole event log must hold as well."""
    walk = ChainWalk(keys, copies)
    manifest = _Check(ExportReader(stream), keys, lambda record: _step(walk, record)).manifest()
    log = manifest.get("log", {})
    if fault := log.get("fault"):
        raise NotIntact(
            f"The file is as it was signed, but the portal's log is broken. {fault['message']}"
        )
    if not (log.get("whole") and manifest["format"] == "jsonl"):
        if copies:
            raise Unusable("Only the whole event log in JSON Lines can be held to a checkpoint.")
        return Verified(manifest)
    if later := [copy for copy in copies if copy.time > manifest["created_at"]]:
        raise Unusable(f"The checkpoint of {later[0].time} is newer than this export.")
    walk.finish(log["sequence"], log["hash"])
    if walk.fault:
        raise NotIntact(walk.fault.message)
    return Verified(manifest, walk.vouched_for)


def _step(walk: ChainWalk, record: Record) -> None:
    """Only the manifest, which comes last, says whether these records should form a chain."""
    if not walk.fault:
        start, _, stored = record.content.removesuffix(f'"{PROOF_FIELD}"}}').rpartition(_HASH_FIELD)
        walk.step(start + "}", stored)


class _Check:
    def __init__(
        self, reader: ExportReader, keys: Collection[str], note: Callable[[Record], None]
    ) -> None:
        self._reader, self._keys, self._note = reader, keys, note
        self._end: Record | None = None

    def manifest(self) -> Json:
        links = self._links()
        unchecked: list[_Link] = []
        count = 0
        for link in links:
            unchecked.append(link)
            count, proof = link.position, link.proof
            if proof.ends or proof.number != count or len(unchecked) == _RECORDS_PER_SIGNATURE:
                self._require(unchecked, links)
                unchecked.clear()
                if proof.ends:
                    return self._ending(links)
        self._require(unchecked, links)
        if not count:
            raise NotIntact("The file holds no records and no manifest.")
        raise NotIntact(
            f"The file is cut at its end: record {count + 1}, or the manifest, should come next."
        )

    def _links(self) -> Iterator[_Link]:
        digest = extended(b"", self._reader.heading)
        for position, record in enumerate(self._reader.records, start=1):
            proof, signed = Proof.read(record.proof), extended(digest, record.content)
            digest = extended(signed, record.proof)
            if proof.ends:
                self._end = record
            else:
                self._note(record)
            yield _Link(position, record.line, proof, signed)

    def _holds(self, link: _Link) -> bool:
        return link.proof.number == link.position and link.proof.holds(self._keys, link.digest)

    def _require(self, unchecked: list[_Link], rest: Iterator[_Link]) -> None:
        if unchecked and not self._holds(unchecked[-1]):
            first = next(n for n, link in enumerate(unchecked) if not self._holds(link))
            raise NotIntact(self._explain(unchecked[first], chain(unchecked[first + 1 :], rest)))

    def _ending(self, rest: Iterator[_Link]) -> Json:
        manifest = self._end and self._reader.manifest_in(self._end)
        if extra := next(rest, None):
            raise NotIntact(f"A record was inserted after the manifest, at line {extra.line}.")
        if not manifest:
            raise NotIntact("The manifest is signed, but in a form that this version cannot read.")
        return manifest

    def _explain(self, link: _Link, rest: Iterator[_Link]) -> str:
        """Where the fault is, is proven. What kind it is, is told by the numbers that follow."""
        expected, found = link.position, link.proof.number
        later, is_last = set(), True
        for other in rest:
            is_last = False
            if other.proof.number and other.proof.number in (expected, found, expected + 1):
                later.add(other.proof.number)
        where = f"Record {expected} (line {link.line})"
        if expected == 1 and (problem := self._cannot_start(found, bool(later))):
            return problem
        if found and found > expected and expected not in later:
            if expected == 1:
                return f"The file is cut at its start: record 1 is missing, and {found} is first."
            return f"{where} was removed: {_named(link)} is in its place."
        if found and found > expected and found not in later:
            return f"{where} was reordered: {_named(link)} is in its place."
        if expected in later or (found and found < expected):
            return f"{where} was inserted."
        if link.proof.ends:
            return f"The manifest (line {link.line}) was edited."
        if is_last and not found:
            return f"The file is cut or edited in its last line, {link.line}: record {expected}."
        if expected == 1:
            other_cause = "the heading was" if self._reader.heading else "the file was reformatted"
            return f"{where} was edited, or {other_cause}."
        return f"{where} was edited."

    def _cannot_start(self, found: int | None, has_more: bool) -> str:
        manifest = (self._end and self._reader.manifest_in(self._end)) or {}
        if (key := manifest.get("key")) and key not in list(self._keys):
            return (
                f"It names the signing key {ascii(key)[:50]}, which is not in the key file. It is "
                "forged, or from another portal, or the key was rotated since you fetched key.pem."
            )
        if not (found or has_more or manifest):
            return "This is no export of the portal's, or it is reformatted or cut at its start."
        return ""


def _named(link: _Link) -> str:
    return "the manifest" if link.proof.ends else f"record {link.proof.number}"
