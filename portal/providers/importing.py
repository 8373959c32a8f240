"""How other tools name a provider's stores and keys: ESO, KES and vals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from portal.convert.properties import from_lodash
from portal.documents.canonical import Json

if TYPE_CHECKING:
    from portal.convert.drafts import Draft
    from portal.convert.stores import StoreFacts
    from portal.convert.target import Target

NOT_SHOWN = "(not shown)"


class ImportRules:
    """`settings` are those of a SecretStore, under `spec.provider` and `eso_name`."""

    eso_name = ""
    has_mount = False

    kes_types: tuple[str, ...] = ()  # Its values of `backendType`.
    kes_version_fields: dict[str, str] = {}  # With ESO's prefix for each. The first one wins.
    kes_has_paths = False  # An entry may name a folder.
    kes_extract_refusal = ""
    kes_binary_note = ""

    vals_scheme = ""
    vals_settings: tuple[str, ...] = ()  # The parameters that describe the store,
    vals_options: tuple[str, ...] = ()  # and those about the key.
    vals_field_note = "ESO reads a field only from JSON, where vals also read YAML."

    def is_store(self, name: str, settings: Json) -> bool:
        return name == self.eso_name

    def store_mount(self, settings: Json) -> tuple[str | None, str | None, str]:
        """Return a store's mount and KV version, or else why it cannot be converted."""
        return None, None, ""

    def store_address(self, settings: Json) -> Json:
        """Return what decides which secrets a store has."""
        return {}

    def differences(self, store: Json, backend: Json) -> list[str]:
        """Name the parts of two addresses that are known to lead to different secrets."""
        parts = (name for name in backend if name in store and store[name] is not None)
        return [name for name in parts if name != "prefix" and store[name] != backend[name]]

    def connection(self, address: Json) -> Json | None:
        """Return the Backend's block for a store's address, if that says enough."""
        return None

    def resolve_eso_keys(
        self, draft: Draft, store: StoreFacts, target: Target, *, is_own: bool
    ) -> None:
        """Keep the effect of the store's settings on its keys, or refuse and name the setting.

        With `is_own` the backend has this very store, whose settings go on applying.
        """

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        return False

    def shorten_eso_keys(self, draft: Draft, target: Target, *, key_has_mount: bool) -> None:
        """Spell keys as a mapping does. With `key_has_mount`, the store has no path."""

    def check_kes(self, draft: Draft, spec: Json, target: Target) -> None:
        pass

    def kes_key(self, draft: Draft, path: str, entry: Json, spec: Json, target: Target) -> Any:
        return entry["key"]

    def kes_property(self, name: str, entry: Json) -> str:
        return from_lodash(name)

    def vals_reference(self, path: str, steps: list[str], options: dict[str, str]) -> Json:
        """Return a `remoteRef`, and take the options that it uses out of `options`."""
        raise NotImplementedError

    def vals_key(self, draft: Draft, path: str, key: str, target: Target) -> str:
        return key


def plain_url(url: str) -> str:
    return url.lower().rstrip("/").removesuffix(":443")


def server_of(url: object) -> str:
    """Leave out a password or a query that somebody has put in the address."""
    try:
        parts = urlsplit(str(url or ""))
    except ValueError:
        return NOT_SHOWN
    if not parts.netloc:
        return NOT_SHOWN
    return plain_url(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on")
