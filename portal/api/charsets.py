"""Refuses a Content-Type on which Django would fail before any middleware runs."""

import codecs
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.core.handlers.wsgi import WSGIRequest
from django.utils.http import parse_header_parameters

from portal.api.bodies import UnsupportedMediaType


def refusing_unreadable_charsets(application: WSGIApplication) -> WSGIApplication:
    from portal.api.errors import ProblemResponse  # It needs Django to be set up.

    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if _is_readable(environ.get("CONTENT_TYPE", "")):
            return application(environ, start_response)
        response = ProblemResponse(
            WSGIRequest(environ | {"CONTENT_TYPE": ""}),
            UnsupportedMediaType.status,
            UnsupportedMediaType.code,
            "The charset in Content-Type is no encoding of text. Use utf-8, or leave it out.",
        )
        start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
        return response

    return guarded


def _is_readable(content_type: str) -> bool:
    try:
        charset = parse_header_parameters(content_type)[1].get("charset")
        if charset and _is_known(charset):
            b"text".decode(charset, "replace")
    except (LookupError, ValueError):
        return False
    return True


def _is_known(charset: str) -> bool:
    """Django ignores an unknown name, but uses any codec that Python has, such as hex."""
    try:
        codecs.lookup(charset)
    except LookupError:
        return False
    return True
