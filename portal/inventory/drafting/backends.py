"""A Backend for each store that no backend stands for. Each names that store as an existing one."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from pydantic import ValidationError

from portal.documents.canonical import Json
from portal.documents.fields import API_VERSION
from portal.documents.platform import BackendDocument
from portal.documents.platform.backend import Connections, StoreRef
from portal.inventory.drafting.teams import as_name
from portal.inventory.findings import Assessor, place_of
from portal.inventory.models import UnmanagedSecret
from portal.inventory.stores import Source
from portal.providers import PROVIDERS


class _Store(NamedTuple):
    kind: str
    name: str
    provider: str
    has_address: bool


def draft_backends(
    assessor: Assessor, rows: Iterable[UnmanagedSecret], notes: list[str]
) -> list[Json]:
    """Also adds them to the assessor's estate."""
    # The different blocks that stores of one name have, by environment.
    blocks: dict[_Store, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    seen, found = set(), set()
    for row in rows:
        for reference in row.references:
            source, place = assessor.source(row, reference), place_of(row)
            if (source, place) in seen or not _has_a_name(source):
                continue
            seen.add((source, place))
            if not assessor.backends_behind(source, place):
                provider, block = _address_of(source)
                found.add(_note_on(source))
                known = blocks[_Store(source.kind, source.name, provider, bool(block))]
                if block not in known[place.environment]:
                    known[place.environment].append(block)
    notes += sorted(filter(None, found))
    documents = []
    for store, by_environment in sorted(blocks.items()):
        for rank in range(max(map(len, by_environment.values()))):
            own = {name: some[rank] for name, some in sorted(by_environment.items()) if some[rank:]}
            document = _document(store, own, assessor)
            assessor.estate.backends[document.metadata.name] = document.spec
            documents.append(document.normalised())
    return documents


def _has_a_name(source: Source) -> bool:
    with suppress(ValidationError):
        return bool(StoreRef.model_validate({"kind": source.kind, "name": source.name}))
    return False


def _address_of(source: Source) -> tuple[str, Json]:
    """Return the provider, and its block if the store says enough to fill that in."""
    if source.store is None or (provider := PROVIDERS.get(source.store.provider)) is None:
        return "other", {}
    with suppress(ValidationError):
        if connection := provider.imports.connection(source.store.address):
            block = Connections.model_validate({provider.block: connection})
            return provider.name, block.normalised()
    return "other" if provider.missing_block else provider.name, {}


def _note_on(source: Source) -> str:
    if source.store is None:
        return f"The portal has not seen the {source}, so its backend has the provider other."
    provider, block = _address_of(source)
    if block or source.store.provider not in PROVIDERS:
        return ""
    if provider == "other":
        return (
            f"The {source} names no plain mount and server, so its backend has the provider other."
        )
    name = PROVIDERS[provider].block
    return f"The {source} does not give its whole address. For a catalogue, add the {name} block."


def _document(store: _Store, blocks: dict[str, Json], assessor: Assessor) -> BackendDocument:
    stem = as_name(store.name) or "backend"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    usual = next(iter(blocks.values()))
    spec = usual | {
        "provider": store.provider,
        "store": {"existing": {"kind": store.kind, "name": store.name}},
        "environments": {name: block for name, block in blocks.items() if block != usual},
    }
    metadata = {"name": next(name for name in names if name not in assessor.estate.backends)}
    return BackendDocument.model_validate(
        {"apiVersion": API_VERSION, "kind": "Backend", "metadata": metadata, "spec": spec}
    )
