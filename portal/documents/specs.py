"""What an ExternalSecret's spec means, whichever defaults an API server has filled in."""

from collections.abc import Sequence
from typing import Any

from portal.documents.canonical import Json, digest_of
from portal.documents.durations import seconds
from portal.documents.problems import Violation

DEFAULT_INTERVAL = "1h"

_DEFAULTS: dict[str, object] = {
    "refreshInterval": seconds(DEFAULT_INTERVAL),
    "refreshPolicy": "Periodic",
    "creationPolicy": "Owner",
    "deletionPolicy": "Retain",
    "immutable": False,
    "engineVersion": "v2",
    "mergePolicy": "Replace",
    "conversionStrategy": "Default",
    "decodingStrategy": "None",
    "metadataPolicy": "None",
    "nullBytePolicy": "Ignore",
    # Of a rewrite's merge.
    "into": "",
    "priorityPolicy": "Strict",
    "conflictPolicy": "Error",
    "strategy": "Extract",
}
# Under these names, a mapping's keys are the user's own and have no defaults.
_FREE_FORM = frozenset({"data", "labels", "annotations", "tags"})


def essence(spec: Json) -> Json:
    """Drop defaults and empty values, and turn the interval into seconds."""
    meaning: Json = _without_defaults(spec | {"refreshInterval": refresh_seconds(spec)})
    return meaning


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        if not (name in _FREE_FORM and isinstance(item, dict)):
            item = _without_defaults(item)
        # An empty template is not nothing: it keeps the object's labels off the Secret.
        is_empty = item is None or item == [] or (item == {} and name not in ("template", "merge"))
        if not is_empty and item != _DEFAULTS.get(name):
            kept[name] = item
    return kept


def spec_digest(spec: Json) -> str:
    """Objects in clusters carry this value, so its method must stay as it is."""
    return digest_of(essence(spec))


def content_digest(spec: Json) -> str:
    """Cover only what decides the Secret's data."""
    meaning = essence(spec)
    template = meaning.get("target", {}).get("template", {})
    sources = [meaning.get(name) for name in ("secretStoreRef", "data", "dataFrom")]
    return digest_of([*sources, template.get("data"), template.get("mergePolicy")])


def could_be_default(path: Sequence[str | int]) -> bool:
    """Tell whether a plain value at this path may be the default of a field that is new."""
    is_known = path[-1] in _DEFAULTS or path[-1] in ("name", "type", "property", "version")
    return not is_known and path[-2] not in _FREE_FORM


def entries_of(spec: Json) -> list[Json]:
    """Return those of `data` and then of `dataFrom`. ESO calls the backend once for each."""
    return [*(spec.get("data") or ()), *(spec.get("dataFrom") or ())]


def store_of(spec: Json, entry: Json) -> Json | None:
    """Return the store that an entry reads, or None if it has a generator."""
    source = entry.get("sourceRef") or {}
    store: Json | None = source.get("storeRef") or spec.get("secretStoreRef")
    return None if source.get("generatorRef") else store


def stores_of(spec: Json) -> list[Json]:
    found = filter(None, (store_of(spec, entry) for entry in entries_of(spec)))
    return list({(store.get("kind"), store.get("name")): store for store in found}.values())


def refresh_seconds(spec: Json) -> float:
    """Return the interval, or -1 for one that someone has edited into nonsense."""
    try:
        return seconds(str(spec.get("refreshInterval") or DEFAULT_INTERVAL))
    except Violation:
        return -1.0


def is_periodic(spec: Json) -> bool:
    return spec.get("refreshPolicy", "Periodic") == "Periodic" and refresh_seconds(spec) > 0


def syncs_only_once(spec: Json) -> bool:
    """Tell whether ESO ignores edits and refresh requests after its first success."""
    return spec.get("refreshPolicy") != "OnChange" and not is_periodic(spec)


def creation_policy(spec: Json) -> str:
    return str(spec.get("target", {}).get("creationPolicy", "Owner"))


def deletion_policy(spec: Json) -> str:
    return str(spec.get("target", {}).get("deletionPolicy", "Retain"))
