"""Verifies whatever a reviewer holds, and says what that proves."""

import lzma
import struct
import zipfile
import zlib
from collections.abc import Collection, Sequence
from io import BufferedReader

from portal.evidence.proof import packs
from portal.evidence.proof.checkpoints import Checkpoint
from portal.evidence.proof.errors import NotIntact, Unusable
from portal.evidence.proof.verifying import Verified, verify_export

# zipfile lets each of these through for one kind of damage or another.
_DAMAGED_ZIP = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, RuntimeError, ValueError, OSError, OverflowError),
)


def verify_file(
    file: BufferedReader, keys: Collection[str], copies: Sequence[Checkpoint] = ()
) -> Verified:
    if not file.peek(2).startswith(b"PK"):
        verified = verify_export(file, keys, copies)
        if verified.manifest["report"] == packs.REPORT:
            raise Unusable("This only lists a pack's files. Verify the zip, or its folder.")
        return verified
    if not file.seekable():
        raise Unusable("A pack cannot be read from a pipe. Give its file name.")
    try:
        return packs.verify_zip(file, keys, copies)
    except _DAMAGED_ZIP as error:
        raise NotIntact(f"The zip is cut or damaged: {error!a}.") from None


def in_words(verified: Verified) -> str:
    """A true export of something else verifies too, so the reader must see what this one is."""
    manifest = verified.manifest
    period, tenants, log = manifest["period"], manifest["tenants"], manifest["log"]
    is_pack = manifest["report"] == packs.REPORT
    start = period["start"] or "the start"
    facts = {
        "Report": f"{manifest['report']}, {manifest['rows']:,} {'files' if is_pack else 'records'}",
        "Tenants": "all" if tenants is None else ", ".join(tenants) or "none",
        "Filters": ", ".join(f"{n}={v!a}" for n, v in manifest["filters"].items()) or "none",
        "Period": f"{start} to {period['end']} (days in {period['time_zone']})",
        "Made": f"{manifest['created_at']} for {manifest['requester']['name']}",
        "Installation": manifest["installation"],
        "Log": f"at event {log['sequence']}, hash {log['hash']}",
        "Key": manifest["key"],
    }
    if warning := manifest.get("warning"):
        facts["Warning"] = warning
    if verified.vouched_for is not None:
        held = f"checkpoints hold up to {verified.vouched_for}"
        facts["Chain"] = (
            f"followed from event 1; {held if verified.vouched_for else 'no checkpoint yet'}"
        )
    return "\n".join(["Intact and complete.", *(f"  {n + ':':14}{v}" for n, v in facts.items())])
