"""What the SecretStores in an input say about the keys that are read through them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from portal.manifests.canonical import Json
from portal.manifests.convert.drafts import fields
from portal.manifests.platform import Provider
from portal.manifests.screening import quotable

STORE_KINDS = ("SecretStore", "ClusterSecretStore")
StoreKey: TypeAlias = tuple[str, str, str]  # Kind, name and namespace.

_PROVIDERS: dict[str, Provider] = {
    "vault": "vault",
    "ibm": "ibm-secrets-manager",
    "gcpsm": "gcp-secret-manager",
    "azurekv": "azure-key-vault",
}


@dataclass(frozen=True, slots=True)
class StoreFacts:
    provider: Provider
    mount: str | None = None
    kv_version: str | None = None
    refusal: str = ""


def read_store(manifest: Json) -> tuple[StoreKey, StoreFacts]:
    metadata = fields(manifest.get("metadata"))
    namespace = metadata.get("namespace") if manifest["kind"] == "SecretStore" else None
    key = (manifest["kind"], str(metadata.get("name")), str(namespace or ""))
    providers = fields(fields(manifest.get("spec")).get("provider"))
    name = next(iter(providers), "")
    settings = fields(providers.get(name))
    if name == "aws":
        is_parameters = settings.get("service") == "ParameterStore"
        return key, StoreFacts("aws-parameter-store" if is_parameters else "aws-secrets-manager")
    if name != "vault":
        return key, StoreFacts(_PROVIDERS.get(name, "other"))
    mount = str(settings.get("path") or "").strip("/").removesuffix("/data")
    if mount and not quotable(mount):
        return key, StoreFacts("vault", refusal="The path of this store is not a Vault mount.")
    return key, StoreFacts(
        "vault", mount or None, "v1" if settings.get("version") == "v1" else "v2"
    )


def find_store(
    stores: Mapping[StoreKey, StoreFacts], kind: str, name: str, namespace: str
) -> StoreFacts | None:
    return stores.get((kind, name, namespace)) or stores.get((kind, name, ""))
