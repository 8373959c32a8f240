"""What a report is, and what somebody asked of one."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TypeVar

from django.db.models import F, Q

from portal.actors import Actor
from portal.audit.queries import require_log_reader
from portal.documents.canonical import Json
from portal.evidence.periods import Period
from portal.evidence.reports.tenant_filter import chosen_tenants
from portal.refusals import Malformed
from portal.short_ids import ids_starting_with
from portal.texts import accepted_text

Item = TypeVar("Item")

PARTIAL = "partial"


@dataclass(frozen=True)
class Selection:
    actor: Actor
    filters: Mapping[str, str]  # Those that were given, dates included.
    period: Period
    tenants: list[str] | None  # None is the whole installation.
    # A page leaves out what is costly and has a page of its own.
    is_for_page: bool = False
    warning: str = ""  # Why it may not be what was meant.

    @property
    def is_partial(self) -> bool:
        """Whether a filter matches any part of a name, in any letter case."""
        return self.filters.get("match") == PARTIAL

    def within(self, column: str, began: str = "") -> Q:
        """Select by a tenant's name. With `began`, the column of a row's start, an owner gets no
        row of a former tenant of that name.
        """
        if self.tenants is None:
            return Q()
        found = Q(**{f"{column}__in": self.tenants})
        if began and not self.actor.reads_everything:
            found &= Q(**{f"{began}__gte": F(f"{column.removesuffix('__name')}__since")})
        return found

    def matching(self, **columns: str) -> Q:
        """Apply each filter of free text to its column. A value that ends with * is a prefix."""
        found = Q()
        for name, column in columns.items():
            if value := self.filters.get(name):
                prefix = value.removesuffix("*")
                lookup = "exact" if prefix == value else "startswith"
                found &= Q(**{f"{column}__{'icontains' if self.is_partial else lookup}": prefix})
        return found

    def equal(self, **columns: str) -> Q:
        """Apply each filter that has choices to its column."""
        return Q(**{c: self.filters[name] for name, c in columns.items() if name in self.filters})


@dataclass(frozen=True)
class Report:
    name: str
    title: str
    description: str
    columns: tuple[str, ...]
    # Besides `tenant` and the dates. Each has its choices, or none if it is free text.
    filters: Mapping[str, tuple[str, ...]]
    # None for the event log, whose rows come from the chain itself.
    rows: Callable[[Selection], Iterator[Json]] | None
    is_as_of: bool = False
    formats: tuple[str, ...] = ("jsonl", "csv")

    @property
    def parameters(self) -> dict[str, tuple[str, ...]]:
        moment = {"as_of": (), "any_time": ("true", "false")} if self.is_as_of else {}
        days = dict.fromkeys(("from", "to", "time_zone"), ())
        return {**self.filters, "tenant": (), **moment, **days, "match": ("exact", PARTIAL)}

    def file_name(self, form: str) -> str:
        return f"{self.name}.{'ocsf.jsonl' if form == 'ocsf' else form}"

    def select(self, actor: Actor, given: Mapping[str, str], now: datetime) -> Selection:
        require_log_reader(actor)
        filters = {
            name: _checked(name, value, choices)
            for name, choices in self.parameters.items()
            if (value := accepted_text(given.get(name, ""), name, limit=512))
        }
        period = Period.of(filters, now, is_moment=self.is_as_of)
        tenants, warning = chosen_tenants(
            actor, filters.get("tenant", ""), partly=filters.get("match") == PARTIAL
        )
        return Selection(actor, filters, period, tenants, warning=warning)


def _checked(name: str, value: str, choices: tuple[str, ...]) -> str:
    if choices:
        if value.lower() not in choices:
            raise Malformed.value(name, f"Use one of: {', '.join(choices)}.")
        return value.lower()
    if name != "change_id":
        return value
    with suppress(ValueError):
        return str(uuid.UUID(value))
    if not ids_starting_with(value):
        raise Malformed.value(name, "Give the id of a change, or at least its first eight digits.")
    return value


def in_batches(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
