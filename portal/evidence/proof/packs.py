"""Checks an evidence pack. Its manifest is an export too, with a record for each other file."""

import hashlib
import io
import json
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
_LEFT_BY_DESKTOPS = ("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini")

Folder: TypeAlias = Path | zipfile.Path


def text_digest(stream: IO[bytes]) -> str:
    """SHA-256 of a text with plain line ends and no BOM, which is how the portal writes it."""
    digest, text = hashlib.sha256(), as_text(stream)
    while part := text.read(2**16):
        digest.update(part.encode(errors="surrogatepass"))
    return digest.hexdigest()


def verify_zip(
    stream: IO[bytes], keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        # Programs differ in which of two equal names they show, and where odd ones go.
        if len(set(names)) < len(names) or any(_is_odd(name) for name in names):
            raise NotIntact("A file was inserted into the pack, under a repeated or unsafe name.")
        return verify_folder(zipfile.Path(archive), keys, copies)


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
                is_same = _verify_member(name, stream, keys, held_to).manifest == file["manifest"]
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
        if entry.name not in _LEFT_BY_DESKTOPS:
            seen.add(entry.name)
            yield entry


def _verify_member(
    name: str, stream: IO[bytes], keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    try:
        return verify_export(stream, keys, copies)
    except NotIntact as error:
        raise NotIntact(f"{name}: {error}") from None
