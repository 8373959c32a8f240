"""Lists come in pages."""

from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination, LimitOffsetPagination
from rest_framework.request import Request

from portal.api.inputs import Input, Number, Text
from portal.manifests.problems import Problem
from portal.refusals import Malformed

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000


class PagedQuery(Input):
    limit = Number(
        min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT, help_text="Results on one page."
    )


class OffsetQuery(PagedQuery):
    offset = Number(default=0, help_text="Results to skip.")


class CursorQuery(PagedQuery):
    cursor = Text(required=False, help_text="Taken from `next` or `previous`.")


class OffsetPages(LimitOffsetPagination):
    default_limit = DEFAULT_LIMIT


class SequencePages(CursorPagination):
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
            raise Malformed(problems=[Problem("", "cursor", "invalid-value", message)]) from None
        return cursor


PAGING_PARAMETERS = frozenset({*OffsetQuery().fields, *CursorQuery().fields})
