"""The keys, fields and versions that a mapping reads, as ESO reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from portal.documents.mapping import MappingSpec
from portal.documents.places import FIND_SUFFIX, Place
from portal.providers import PROVIDERS
from portal.providers.base import ProviderName

WHOLE, LATEST = "*", "latest"

_NEWEST = re.compile("0+|AWSCURRENT")
_FIXED_VERSION = re.compile("[0-9]+|uuid/.*|[0-9a-fA-F]{32}")


class Reference(NamedTuple):
    pattern: str  # The key, with ${cluster} and ${namespace} left in so that places share it.
    field: str = WHOLE
    version: str = LATEST


References = frozenset[Reference]


def references_of(
    spec: MappingSpec,
    provider: ProviderName,
    environment: str,
    backend: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> References:
    anywhere = Place(environment, "${cluster}", "${namespace}", labels or {})
    return frozenset(
        reference._replace(pattern=anywhere.expand(reference.pattern))
        for reference in _references(spec, provider, backend)
    )


def _references(
    spec: MappingSpec, provider: ProviderName, backend: str | None
) -> Iterator[Reference]:
    for _, entry in spec.fetching(backend):
        rendered = entry.normalised()
        if ref := rendered.get("remoteRef") or rendered.get("extract"):
            field = (
                WHOLE
                if PROVIDERS[provider].ignores_property(rendered)
                else ref.get("property", WHOLE)
            )
            is_metadata = ref.get("metadataPolicy") == "Fetch"
            if is_metadata and not PROVIDERS[provider].ignores_metadata_policy(rendered):
                field = f"{field} (metadata)"
            version = ref.get("version", LATEST)
            yield Reference(ref["key"], field, LATEST if _NEWEST.fullmatch(version) else version)
        else:
            is_ignored = PROVIDERS[provider].ignores_find_path(rendered)
            path = "" if is_ignored else rendered["find"].get("path", "")
            yield Reference(path + FIND_SUFFIX)


def parts_by_pattern(references: Iterable[Reference]) -> dict[str, list[list[str]]]:
    parts = defaultdict(list)
    for pattern, field, version in sorted(references):
        parts[pattern].append([field, version])
    return parts


def prefix_of(pattern: str) -> str:
    """Return what every key that the pattern stands for starts with."""
    return pattern.partition("$")[0].removesuffix(FIND_SUFFIX)


def is_fixed(version: str) -> bool:
    """A stage or a label can move to a new version. A number or an id cannot."""
    return bool(_FIXED_VERSION.fullmatch(version))
