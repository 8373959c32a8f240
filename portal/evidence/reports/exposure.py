"""Which backend key was in which Secret, and who allowed it."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from portal.evidence.periods import Period, stamp
from portal.evidence.reports.authorities import behind_changes
from portal.evidence.reports.base import Report, Selection, in_batches
from portal.manifests.canonical import Json
from portal.mappings.models import Exposure

_PLACE = {
    "backend": "backend__name",
    "key": "key",
    "cluster": "delivery__cluster__name",
    "namespace": "delivery__namespace",
    "secret": "secret_name",
    "tenant": "delivery__tenant__name",
    "mapping": "delivery__mapping__name",
}
_FILTERS = ("backend", "cluster", "namespace", "secret")
_HISTORY = ("valid_from", "valid_to", "authorised_by", "ended_by", "retained_copy")
_RELEASE = ("delivery__removal__releases", "delivery__removal__change_id")


def _rows(selection: Selection) -> Iterator[Json]:
    period = selection.period
    exposures = Exposure.objects.filter(
        period.overlaps("valid_from", "valid_to") | Q(retained_copy=True, valid_to__lte=period.end),
        selection.within(_PLACE["tenant"]),
        selection.matching(**{name: _PLACE[name] for name in _FILTERS}),
        _reaching_key(selection),
    )
    values = exposures.order_by("key", "id").values(*_PLACE.values(), *_HISTORY, *_RELEASE)
    for batch in in_batches(values.iterator()):
        granters = behind_changes(found["authorised_by"] for found in batch)
        for found in batch:
            granter = granters[found["authorised_by"]]
            yield {name: found[column] for name, column in _PLACE.items()} | {
                "status": _status(found, period),
                "valid_from": stamp(found["valid_from"]),
                "valid_to": stamp(found["valid_to"]),
                "secret_stays": found["retained_copy"],
                "change_id": str(found["authorised_by"]),
                "author": granter.name,
                "approvers": granter.approvers,
                "break_glass_by": granter.broke_glass,
                "ended_by_change_id": found["ended_by"] and str(found["ended_by"]),
            }


def _reaching_key(selection: Selection) -> Q:
    """A mapping that finds all keys below a path has one row, whose key ends with *."""
    key = selection.filters.get("key", "").removesuffix("*")
    paths = [f"{key[:length]}*" for length in range(len(key) + 1)]
    return selection.matching(key="key") | Q(key__in=paths) if key else Q()


def _status(found: dict[str, Any], period: Period) -> str:
    if found["valid_to"] is None or found["valid_to"] > period.start:
        return "delivered"
    releases, change_id = (found[column] for column in _RELEASE)
    # The operator still refreshes a released object's Secret, which no copy is.
    return "released" if releases and change_id == found["ended_by"] else "retained-copy"


REPORT = Report(
    "exposure",
    "Exposure",
    "Which backend key was in which Secret, and who allowed it.",
    (
        *_PLACE,
        *("status", "valid_from", "valid_to", "secret_stays", "change_id", "author", "approvers"),
        *("break_glass_by", "ended_by_change_id"),
    ),
    dict.fromkeys(("key", *_FILTERS), ()),
    _rows,
    is_as_of=True,
)
