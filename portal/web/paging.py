"""Pages of rows. Nothing is counted, so a page costs the same however long the list is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

PAGE_SIZE = 50
_LAST_PAGE = 1_000_000


@dataclass
class Page:
    rows: list[Any]
    previous_url: str = ""
    next_url: str = ""
    label: str = ""

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def url_with(request: HttpRequest, parameter: str, value: int) -> str:
    query = request.GET.copy()
    query[parameter] = str(value)
    return f"{request.path}?{query.urlencode()}"


def page_of(
    request: HttpRequest,
    rows: QuerySet[Any] | Sequence[Any] | Iterator[Any],
    parameter: str = "page",
    size: int = PAGE_SIZE,
) -> Page:
    try:
        number = min(max(int(request.GET.get(parameter, "")), 1), _LAST_PAGE)
    except ValueError:
        number = 1
    start, stop = (number - 1) * size, number * size + 1
    found = list(islice(rows, start, stop) if isinstance(rows, Iterator) else rows[start:stop])
    total = f" of {max(math.ceil(len(rows) / size), 1):,}" if isinstance(rows, Sequence) else ""
    return Page(
        found[:size],
        previous_url=url_with(request, parameter, number - 1) if number > 1 else "",
        next_url=url_with(request, parameter, number + 1) if len(found) > size else "",
        label=f"Page {number:,}{total}",
    )
