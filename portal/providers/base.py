"""What every provider has. The defaults are those of one with no catalogue and no managed store."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from portal.documents.canonical import Json
from portal.documents.fields import Schema
from portal.documents.problems import Finding
from portal.providers.importing import ImportRules
from portal.providers.keys import KeyGrammar

if TYPE_CHECKING:
    from portal.documents.places import Place
    from portal.documents.platform import Route
    from portal.documents.platform.catalogue import Method
    from portal.documents.platform.managed import Identity
    from portal.policy.backend_policies import Scope
    from portal.policy.identities import Use
    from portal.policy.tenant_stores import TenantStore

ProviderName = Literal[
    "vault",
    "aws-secrets-manager",
    "aws-parameter-store",
    "ibm-secrets-manager",
    "gcp-secret-manager",
    "azure-key-vault",
    "other",
]


class Mount(NamedTuple):
    path: str
    version: str


class ServiceConnection(Schema):
    """Where a secret manager is: one block of a Backend."""

    def key_space(self, provider: str) -> str:
        """Equal for two connections on which one key names one secret. Deliveries store it."""
        raise NotImplementedError

    @property
    def store_address(self) -> Json:
        """What `ImportRules.store_address` reads from a store that has this connection."""
        raise NotImplementedError

    @property
    def summary(self) -> str:
        raise NotImplementedError

    @property
    def service_urls(self) -> list[str]:
        """Where a store sends a tenant's credential, if the Backend chooses that."""
        return []

    @property
    def catalogue_urls(self) -> list[str]:
        """Where workers send the catalogue's."""
        return self.service_urls

    @property
    def log_in_server(self) -> str:
        """Set if each server has credentials of its own, which no other may be sent."""
        return ""

    @property
    def kv_mount(self) -> Mount | None:
        """Set if ESO's keys start with a mount, which a mapping leaves out."""
        return None


@dataclass(frozen=True, slots=True)
class FormField:
    path: str
    label: str
    example: str = ""
    blank: str = ""  # What leaving it empty means.
    help: str = ""
    choices: tuple[str, ...] = ()
    widget: Literal["line", "prose", "labels"] = "line"
    in_overrides: bool = True  # The form of an environment's override offers it too.


@dataclass(frozen=True, slots=True)
class PolicyFile:
    name: str
    purpose: str
    content: str

    @classmethod
    def of_json(cls, name: str, purpose: str, value: object) -> PolicyFile:
        return cls(name, purpose, json.dumps(value, indent=2) + "\n")


@dataclass
class Policy:
    tenant: str
    backend: str
    environment: str
    provider: str
    files: list[PolicyFile] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)  # To run where the files are.
    notes: list[str] = field(default_factory=list)


class CataloguePolicy(NamedTuple):
    format: str
    advice: str
    text: str


class Provider(KeyGrammar):
    name: ProviderName
    title = ""  # Empty if the portal does not know the service.
    imports = ImportRules()

    # The Backend's field that says where it is, and its catalogue's module in `syncapp.backends`.
    block = ""
    missing_block = ""  # The error for a Backend without it, if every one needs it.
    owns_block = False  # It is an error on another provider's Backend.
    login_methods: tuple[Method, ...] = ()  # Of the catalogue. None means that it has none.
    # The fields of `store.managed` and of a grant's `identity`. None means no managed store.
    store_fields: tuple[FormField, ...] = ()
    identity_fields: tuple[FormField, ...] = ()
    has_registry = False  # The generator `ecr` can run under a tenant's identity here.
    store_defaults: Json = {}  # What ESO's CRDs add to a store that the portal has written.
    connection_fields: tuple[FormField, ...] = ()
    connection_help = "For a managed store or a catalogue."

    # What its errors look like in ESO's Events, each with the value of a delivery's cause.
    # `syncapp.kube.failure_texts` says how the two kinds are matched.
    failure_openings: tuple[tuple[str, str], ...] = ()
    failure_phrases: tuple[tuple[str, str], ...] = ()

    def store_provider(self, store: TenantStore, place: Place) -> Json:
        """Return the `spec.provider` of a managed store."""
        raise NotImplementedError

    def former_store_provider(self, store: TenantStore, place: Place) -> Json | None:
        """Return what an earlier release wrote, if that differs. An upgrade rewrites no store."""
        return None

    def account_annotations(self, store: TenantStore) -> Json:
        """Return those that the store's ServiceAccount needs."""
        return {}

    def registry_token(self, route: Route, identity: Identity, settings: Json) -> Json:
        """Return the spec of a generator that logs in as the identity, or raise a Violation."""
        raise NotImplementedError

    def identity_findings(self, identity: Identity, field: str) -> Iterator[Finding]:
        yield from ()

    def principal(self, store: TenantStore, use: Use) -> object:
        """Equal for two stores that the backend cannot tell apart. None if it tells all apart."""
        return None

    def store_cautions(self, store: TenantStore, backend: str) -> Iterator[tuple[str, str]]:
        """Yield codes and messages, where the store separates less than it seems to."""
        yield from ()

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        """Add what holds a tenant to its grants inside the backend."""
        raise NotImplementedError

    def catalogue_policy(self, route: Route) -> CataloguePolicy:
        """Return the permissions of the portal's own log-in. None of them reads a value."""
        raise NotImplementedError


def present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
