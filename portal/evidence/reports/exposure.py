"""Which backend key was in which Secret, and who allowed it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Concat

from portal.catalogue import spellings
from portal.catalogue.uses import other_spellings
from portal.changes.models import Revision
from portal.documents.canonical import Json
from portal.evidence.periods import Period, stamp
from portal.evidence.reports.authorities import behind_changes, name_for
from portal.evidence.reports.base import Report, Selection, in_batches
from portal.mappings.models import Exposure, Transition
from portal.mappings.queries import may_fetch

_PLACE = {
    "backend": "backend__name",
    "key": "key",
    "cluster": "cluster__name",
    "namespace": "namespace",
    "secret": "secret_name",
    "tenant": "delivery__tenant__name",
    "mapping": "delivery__mapping__name",
}
_FILTERS = ("backend", "cluster", "namespace", "secret")
_MAPPING = "delivery__mapping_id"
_HISTORY = ("valid_from", "valid_to", "authorised_by", "ended_by", "parts")
_ENDING = ("gone_at", "fate", "attested_by")
_RELEASE = ("delivery__removal__releases", "delivery__removal__change_id")


def _rows(selection: Selection) -> Iterator[Json]:
    period = selection.period
    columns = {name: _PLACE[name] for name in _FILTERS}
    if "/" in selection.filters.get("secret", ""):  # As pages print it, after its namespace.
        columns["secret"] = "path"
    exposures = Exposure.objects.alias(path=Concat("namespace", Value("/"), "secret_name")).filter(
        period.overlaps("valid_from", "gone_at"),
        selection.within(_PLACE["tenant"], "valid_from"),
        selection.matching(**columns),
    )
    wanted = exposures.filter(_reaching_key(selection, exposures)).order_by("key", "id")
    values = wanted.values(
        *_PLACE.values(), *_HISTORY, *_ENDING, *_RELEASE, _MAPPING, "delivery_id"
    )
    for batch in in_batches(values.iterator()):
        allowing = _allowing_changes(batch)
        granters = behind_changes([*allowing, *(found["authorised_by"] for found in batch)])
        for found, change_id in zip(batch, allowing, strict=True):
            granter, opener = granters[change_id], granters[found["authorised_by"]]
            is_later = found["authorised_by"] != change_id
            yield {name: found[column] for name, column in _PLACE.items()} | {
                "status": _status(found, period),
                "valid_from": stamp(found["valid_from"]),
                "valid_to": stamp(found["valid_to"]),
                "secret_stays": found["valid_to"] != found["gone_at"],
                "change_id": str(change_id),
                "author": granter.name,
                "token_issuer": granter.issuer,
                "approvers": granter.approvers,
                "break_glass_by": granter.broke_glass,
                "opened_by": name_for(selection.actor, opener) if is_later else None,
                "opened_by_change_id": opener.change_id if is_later else None,
                "ended_by_change_id": found["ended_by"] and str(found["ended_by"]),
                "fields": sorted({field for field, _ in found["parts"]}),
                "versions": sorted({version for _, version in found["parts"]}),
                "gone_at": stamp(found["gone_at"]),
                "gone_because": found["fate"] or None,
                "attested_by": found["attested_by"] or None,
                "delivery_id": found["delivery_id"],
            }


def _allowing_changes(batch: list[dict[str, Any]]) -> list[UUID]:
    """Return for each row the change behind its mapping at the time, which is what was approved.

    The row itself may have been opened later, as by a cluster that joined. One that joined a
    waiting wave got an earlier revision than the newest.
    """
    history = defaultdict(list)
    revisions = Revision.objects.filter(record_id__in={found[_MAPPING] for found in batch})
    columns = ("record_id", "number", "created_at", "change_id")
    for mapping_id, *revision in revisions.order_by("-number").values_list(*columns):
        history[mapping_id].append(revision)
    openings = Transition.objects.filter(
        delivery_id__in={found["delivery_id"] for found in batch},
        time__in={found["valid_from"] for found in batch},
    )
    released = {
        (key, time): n for key, time, n in openings.values_list("delivery", "time", "revision")
    }
    return [
        next(
            (
                change
                for number, time, change in history[found[_MAPPING]]
                if time <= found["valid_from"]
                and number <= released.get((found["delivery_id"], found["valid_from"]), number)
            ),
            found["authorised_by"],
        )
        for found in batch
    ]


def _reaching_key(selection: Selection, exposures: QuerySet[Exposure]) -> Q:
    """A mapping that finds all keys below a path has one row, whose key ends with *."""
    asked = selection.filters.get("key", "")
    if not (key := asked.removesuffix("*")):
        return Q()
    found = may_fetch(key)
    # Only a whole key, as it is stored, can use the index.
    if key != asked or selection.is_partial or spellings.is_respelt(key):
        found |= spellings.keys_matching(asked, partly=selection.is_partial)
        found |= spellings.finds_reaching(asked)
    if key != asked:
        return found
    return found | other_spellings(selection.actor, exposures, key)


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
        *("status", "valid_from", "valid_to", "secret_stays", "change_id", "author"),
        *("token_issuer", "approvers", "break_glass_by", "opened_by", "opened_by_change_id"),
        *("ended_by_change_id", "fields", "versions", "gone_at", "gone_because", "attested_by"),
        "delivery_id",
    ),
    dict.fromkeys(("key", *_FILTERS), ()),
    _rows,
    is_as_of=True,
)
