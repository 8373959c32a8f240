"""Checks an evidence pack. Its manifest is an export too, with a record for each other file."""

import hashlib
import io
import json
import struct
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeAlias

from portal.evidence.proof.checkpoints import Checkpoint
from portal.evidence.proof.errors import NotIntact
from portal.evidence.proof.reading import ExportReader, as_text
from portal.evidence.proof.verifying import Verified, verify_export

MANIFEST = "manifest.jsonl"
REPORT = "pack"
_MAX_MANIFEST = 2**20
_LEFT_BY_DESKTOPS = (".DS_Store", "Thumbs.db", "desktop.ini")
_MEMBER_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the two fields that follow.

Folder: TypeAlias = Path | zipfile.Path


def text_digest(stream: IO[bytes]) -> str:
    """SHA-256 of a text with plain line ends and no BOM, which is how the portal writes it."""
    digest, text = hashlib.sha256(), as_text(stream)
    while part := text.read(2**16):
        digest.update(part.encode())
    return digest.hexdigest()


def verify_zip(
    stream: IO[bytes], keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        # Programs differ in which of two equal names they show, and where odd ones go.
        if len(set(names)) < len(names) or any(_is_odd(name) for name in names):
            raise NotIntact("A file was inserted into the pack, under a repeated or unsafe name.")
        if _has_room_for_more(stream, archive):
            raise NotIntact("Something was inserted into the zip, which its index does not list.")
        return verify_folder(zipfile.Path(archive), keys, copies)


def _has_room_for_more(stream: IO[bytes], archive: zipfile.ZipFile) -> bool:
    """A program that reads a zip from its start shows members that its index leaves out."""
    end = 0
    for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
        if member.header_offset - end >= _MEMBER_HEADER.size:
            return True
        stream.seek(member.header_offset)
        lengths = _MEMBER_HEADER.unpack(stream.read(_MEMBER_HEADER.size))
        end = stream.tell() + sum(lengths) + member.compress_size
    return archive.start_dir - end >= _MEMBER_HEADER.size


def _is_odd(name: str) -> bool:
    return bool({"", ".", ".."} & set(name.removesuffix("/").split("/")))


def verify_folder(
    folder: Folder, keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    entries = {entry.name: entry for entry in _entries(folder)}
    if len(entries) == 1 and (only := next(iter(entries.values()))).is_dir():
        entries = {entry.name: entry for entry in _entries(only)}  # Zipped again, with its folder.
    if MANIFEST not in entries:
        raise NotIntact(f"This is no evidence pack, or its {MANIFEST} was removed.")
    with entries.pop(MANIFEST).open("rb") as stream:
        content = stream.read(_MAX_MANIFEST + 1)
    if len(content) > _MAX_MANIFEST:
        raise NotIntact(f"{MANIFEST} is longer than any pack's.")
    pack = _verify_member(MANIFEST, io.BytesIO(content), keys)
    if pack.manifest["report"] != REPORT:
        raise NotIntact(f"{MANIFEST} was replaced by another export.")

    *files, _ = (json.loads(r.content) for r in ExportReader(io.BytesIO(content)).records)
    for file in files:
        name = file["name"]
        if name not in entries:
            raise NotIntact(f"{name} was removed from the pack.")
        with entries.pop(name).open("rb") as stream:
            if file["is_export"]:
                held_to = copies if name == "events.jsonl" else ()
                member = _verify_member(name, stream, keys, held_to)
                is_same = member.manifest == file["manifest"]
                if member.vouched_for is not None:
                    pack = Verified(pack.manifest, member.vouched_for)
            else:
                is_same = text_digest(stream) == file["sha256"]
        if not is_same:
            raise NotIntact(f"{name} was {'replaced' if file['is_export'] else 'edited'}.")
    if entries:
        raise NotIntact(f"{min(entries)!a} was inserted into the pack.")
    return pack


def _entries(folder: Folder) -> Iterator[Folder]:
    seen = set()
    for entry in folder.iterdir():
        if entry.name in seen:
            raise NotIntact(f"{entry.name!a} was inserted into the pack, as a folder.")
        if not _is_left_by_a_desktop(entry):
            seen.add(entry.name)
            yield entry


def _is_left_by_a_desktop(entry: Folder) -> bool:
    if entry.is_dir():
        return entry.name == "__MACOSX" and all(map(_is_mac_metadata, entry.iterdir()))
    return entry.name in _LEFT_BY_DESKTOPS


def _is_mac_metadata(entry: Folder) -> bool:
    return all(map(_is_mac_metadata, entry.iterdir())) if entry.is_dir() else entry.name[:2] == "._"


def _verify_member(
    name: str, stream: IO[bytes], keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    try:
        return verify_export(stream, keys, copies)
    except NotIntact as error:
        raise NotIntact(f"{name}: {error}") from None
