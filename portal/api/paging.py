"""Lists come in pages."""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from rest_framework.exceptions import NotFound
from rest_framework.pagination import (
    BasePagination,
    Cursor,
    CursorPagination,
    LimitOffsetPagination,
)
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.inputs import Input, Number, Text
from portal.documents.canonical import Json
from portal.refusals import Malformed

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000
_LINKS = ("next", "previous")


class PagedQuery(Input):
    limit = Number(
        min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT, help_text="Results on one page."
    )


class OffsetQuery(PagedQuery):
    offset = Number(default=0, help_text="Results to skip.")


class CursorQuery(PagedQuery):
    cursor = Text(required=False, help_text="Taken from `next` or `previous`.")


class _Links(BasePagination):
    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        # Behind a proxy that ends TLS, the request's own address would lead a token to plain HTTP.
        for name in _LINKS:
            if settings.PUBLIC_URL and (link := response.data[name]):
                parts = urlsplit(link)
                response.data[name] = f"{settings.PUBLIC_URL}{parts.path}?{parts.query}"
        return response

    def get_paginated_response_schema(self, schema: Json) -> Json:
        # DRF describes the links in OpenAPI 3.0's terms.
        page = super().get_paginated_response_schema(schema)
        page["properties"] |= {
            name: {"type": ["string", "null"], "format": "uri"} for name in _LINKS
        }
        return page


class OffsetPages(_Links, LimitOffsetPagination):
    default_limit = DEFAULT_LIMIT


class SequencePages(_Links, CursorPagination):
    """For the audit log, which grows while it is read and is too long to count."""

    ordering = "-sequence"
    page_size = DEFAULT_LIMIT
    page_size_query_param = "limit"

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            cursor = super().decode_cursor(request)
            if cursor and cursor.position is not None:
                int(cursor.position)
        except (NotFound, ValueError):
            message = "Use the cursor of an answer's next or previous link."
            raise Malformed.value("cursor", message) from None
        return cursor


PAGING_PARAMETERS = frozenset({*OffsetQuery().fields, *CursorQuery().fields})
