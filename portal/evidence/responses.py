"""Files as HTTP answers, the same for pages and the API."""

from collections.abc import Iterable
from uuid import UUID

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from portal.actors import Actor
from portal.evidence.exporting import Export
from portal.evidence.keyring import load_keyring
from portal.evidence.packs import download_pack
from portal.evidence.proof.keys import to_pem

PEM, ZIP = "application/x-pem-file", "application/zip"


def export_response(export: Export) -> StreamingHttpResponse:
    return _attachment(export, export.content_type, export.file_name)


def key_response() -> StreamingHttpResponse:
    return _attachment([to_pem(load_keyring().public).encode()], PEM, "key.pem")


def pack_response(actor: Actor, pack_id: UUID) -> StreamingHttpResponse:
    pack, content = download_pack(actor, pack_id)
    response = _attachment(content, ZIP, str(pack))
    response["Content-Length"] = pack.size
    return response


def _attachment(content: Iterable[bytes], content_type: str, name: str) -> StreamingHttpResponse:
    headers = {
        "Content-Disposition": str(content_disposition_header(True, name)),
        "X-Accel-Buffering": "no",  # Or nginx spools the whole file first.
    }
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)
