"""What a report is, and what somebody asked of one."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TypeVar

from django.db.models import Q

from portal.actors import Actor
from portal.audit.queries import require_log_reader
from portal.evidence.periods import Period
from portal.manifests.canonical import Json
from portal.refusals import Malformed
from portal.texts import accepted_text

Item = TypeVar("Item")


@dataclass(frozen=True)
class Selection:
    actor: Actor
    filters: Mapping[str, str]  # Those that were given, dates included.
    period: Period
    tenants: list[str] | None  # None is the whole installation.
    # A page leaves out what is costly and has a page of its own.
    is_for_page: bool = False

    def within(self, column: str) -> Q:
        return Q() if self.tenants is None else Q(**{f"{column}__in": self.tenants})

    def matching(self, **columns: str) -> Q:
        """Apply each filter to its column. A value that ends with * is a prefix."""
        found = Q()
        for name, column in columns.items():
            if value := self.filters.get(name):
                prefix = value.removesuffix("*")
                found &= Q(**{column if prefix == value else f"{column}__startswith": prefix})
        return found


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
        dates = ("as_of",) * self.is_as_of + ("from", "to", "time_zone")
        return {**self.filters, "tenant": (), **dict.fromkeys(dates, ())}

    def file_name(self, form: str) -> str:
        return f"{self.name}.{'ocsf.jsonl' if form == 'ocsf' else form}"

    def select(self, actor: Actor, given: Mapping[str, str], now: datetime) -> Selection:
        require_log_reader(actor)
        filters = {
            name: _checked(name, value, choices)
            for name, choices in self.parameters.items()
            if (value := accepted_text(given.get(name, ""), name, limit=512))
        }
        tenants = None if actor.reads_everything else actor.tenants_where("owner")
        if chosen := filters.get("tenant"):
            tenants = [chosen] if tenants is None or chosen in tenants else []
        return Selection(actor, filters, Period.of(filters, now, is_moment=self.is_as_of), tenants)


def _checked(name: str, value: str, choices: tuple[str, ...]) -> str:
    if choices and value not in choices:
        raise Malformed.value(name, f"Use one of: {', '.join(choices)}.")
    try:
        return str(uuid.UUID(value)) if name == "change_id" else value
    except ValueError:
        raise Malformed.value(name, "Give the whole id of a change.") from None


def in_batches(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
