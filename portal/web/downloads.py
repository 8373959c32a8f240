"""Answers that a browser saves as a file."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header


def as_file(text: str, name: str, media_type: str = "application/yaml") -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(text, f"{media_type}; charset=utf-8", headers=headers)
