"""Has the names of a key's fields fetched while somebody is still filling in a mapping."""

from collections.abc import Collection, Iterator

from portal.actors import Actor
from portal.catalogue.browsing import entries_for
from portal.catalogue.listings import Listing, listings_for, request_details
from portal.catalogue.models import Entry
from portal.documents.screening import storable
from portal.records import batches


def request_fields(actor: Actor, tenant: str, backend: str, keys: Collection[str]) -> None:
    actor.require("editor", tenant)
    for listing, entries in _undescribed(actor, tenant, backend, keys):
        request_details(listing, entries)


def awaits_fields(actor: Actor, tenant: str, backend: str, key: str) -> bool:
    return any(entries for _, entries in _undescribed(actor, tenant, backend, [key]))


def _undescribed(
    actor: Actor, tenant: str, backend: str, keys: Collection[str]
) -> Iterator[tuple[Listing, list[Entry]]]:
    for listing in listings_for(actor, backend) if backend and keys else ():
        if listing.is_current and listing.catalogue.has_details:
            granted = entries_for(actor, [listing], tenant=tenant)
            names = {
                storable(key.replace("${environment}", environment))
                for key in keys
                for environment in listing.source.environments
            }
            for batch in batches(names):
                yield listing, list(granted.filter(key__in=batch, described_at=None, deleted=False))
