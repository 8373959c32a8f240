"""What the SecretStores in an input say about the keys that are read through them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from portal.convert.drafts import fields
from portal.documents.canonical import Json, digest_of
from portal.providers import PROVIDERS
from portal.providers.base import ProviderName

STORE_KINDS = ("SecretStore", "ClusterSecretStore")
StoreKey: TypeAlias = tuple[str, str, str]  # Kind, name and namespace.

_LOG_IN = re.compile(r"^(?:auth|ca[A-Z]|tls)|Ref$")


@dataclass(frozen=True, slots=True)
class StoreFacts:
    provider: ProviderName
    mount: str | None = None
    kv_version: str | None = None
    refusal: str = ""
    address: str = field(default="", compare=False)  # A digest of what picks its secrets.
    home: str = ""  # A namespace that has it, if namesakes in others read other secrets.
    settings: Json = field(default_factory=dict, compare=False)  # Its provider's `store_address`.


def read_store(manifest: Json) -> tuple[StoreKey, StoreFacts]:
    metadata = fields(manifest.get("metadata"))
    namespace = metadata.get("namespace") if manifest["kind"] == "SecretStore" else None
    key = (manifest["kind"], str(metadata.get("name")), str(namespace or ""))
    providers = fields(fields(manifest.get("spec")).get("provider"))
    name = next(iter(providers), "")
    settings = fields(providers.get(name))
    known = (p for p in PROVIDERS.values() if name and p.imports.is_store(name, settings))
    provider = next(known, PROVIDERS["other"])
    mount, own = provider.imports.store_mount(settings), provider.imports.store_address(settings)
    # Of a provider that the portal does not know, any setting but the log-in may pick secrets.
    address = own or {key: value for key, value in settings.items() if not _LOG_IN.search(key)}
    return key, StoreFacts(provider.name, *mount, digest_of([name, address]), settings=own)


def told_apart(stores: Mapping[StoreKey, StoreFacts]) -> dict[StoreKey, StoreFacts]:
    """SecretStores of one name in two namespaces are one store only if they have one address."""
    homes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for (kind, name, namespace), facts in stores.items():
        homes[kind, name].setdefault(facts.address, namespace)
    return {
        key: replace(facts, home=homes[key[:2]][facts.address])
        if len(homes[key[:2]]) > 1
        else facts
        for key, facts in stores.items()
    }


def find_store(
    stores: Mapping[StoreKey, StoreFacts], kind: str, name: str, namespace: str
) -> StoreFacts | None:
    return stores.get((kind, name, namespace)) or stores.get((kind, name, ""))
