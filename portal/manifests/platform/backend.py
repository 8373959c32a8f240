"""A backend, and the store through which clusters reach it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from portal.manifests.canonical import Json, canonical_json
from portal.manifests.fields import (
    Duration,
    Name,
    ObjectName,
    Schema,
)
from portal.manifests.platform.base import Description, PlatformDocument
from portal.manifests.platform.catalogue import CatalogueSettings, RevokedKey
from portal.manifests.platform.managed import ManagedStore
from portal.manifests.platform.services import (
    AwsConnection,
    IbmConnection,
    Provider,
    VaultConnection,
)
from portal.manifests.problems import Violation

CLUSTER_STORE = "ClusterSecretStore"
MANAGED_STORE_PREFIX = "secret-portal-"


def managed_store_name(backend: str) -> str:
    return MANAGED_STORE_PREFIX + backend


class StoreRef(Schema):
    kind: Literal["SecretStore", "ClusterSecretStore"]
    name: ObjectName


class Store(Schema):
    existing: StoreRef | None = None
    managed: ManagedStore | None = None

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if self.existing and self.managed:
            raise Violation("invalid-value", "A store is existing or managed. Remove one of them.")
        if not (self.existing or self.managed):
            raise Violation(
                "required", "Name a store under existing, or have one written with managed: {}."
            )
        return self


class BackendOverride(Schema):
    vault: VaultConnection | None = None
    aws: AwsConnection | None = None
    ibm: IbmConnection | None = None
    store: Store | None = None


class Route(Schema):
    """How the clusters of one environment reach a backend."""

    provider: Provider
    vault: VaultConnection | None = None
    aws: AwsConnection | None = None
    ibm: IbmConnection | None = None
    store: StoreRef
    managed: ManagedStore | None = None  # Set if the portal writes the store.

    @property
    def key_space(self) -> str:
        """Equal for two routes on which one key names one secret."""
        if self.vault:
            server = self.vault.server.lower().removesuffix(":443")
            return "/".join(filter(None, [server, self.vault.namespace, self.vault.mount]))
        if self.aws:
            return f"{self.provider}/{self.aws.account}/{self.aws.region}"
        if self.ibm:
            return self.ibm.service_url.lower().removesuffix(":443")
        return f"{self.provider}/{self.store.kind}/{self.store.name}"


class BackendSpec(Schema):
    provider: Provider
    vault: VaultConnection | None = None
    aws: AwsConnection | None = None
    ibm: IbmConnection | None = None
    store: Store
    environments: dict[Name, BackendOverride] = Field(default={}, max_length=100)
    catalogue: CatalogueSettings | None = None
    revoked_keys: list[RevokedKey] = Field(default=[], max_length=1000)
    min_refresh_interval: Duration = "10s"
    protected_secrets: list[ObjectName] = Field(default=[], max_length=100)
    description: Description = ""

    _name: str = ""  # The document's, from which a managed store takes its own.

    def _store_in(self, environment: str) -> Store:
        override = self.environments.get(environment)
        return (override and override.store) or self.store

    def is_managed_in(self, environment: str) -> bool:
        return self._store_in(environment).managed is not None

    def route(self, environment: str) -> Route:
        override = self.environments.get(environment)
        store = self._store_in(environment)
        return Route(
            provider=self.provider,
            vault=(override and override.vault) or self.vault,
            aws=(override and override.aws) or self.aws,
            ibm=(override and override.ibm) or self.ibm,
            store=store.existing
            or StoreRef(kind="SecretStore", name=managed_store_name(self._name or "store")),
            managed=store.managed,
        )


class BackendDocument(PlatformDocument):
    kind: Literal["Backend"]
    spec: BackendSpec

    @model_validator(mode="after")
    def _name_the_spec(self) -> Self:
        self.spec._name = self.metadata.name
        return self

    @property
    def submitted_credential(self) -> str | None:
        return self.spec.catalogue.submitted_credential if self.spec.catalogue else None

    @property
    def credential_audience(self) -> Json | None:
        if not (self.spec.catalogue and self.spec.catalogue.needs_credential):
            return None
        routes = [self.spec.route(environment) for environment in ("", *self.spec.environments)]
        return {
            "log-in": self.spec.catalogue.login_audience,
            "services": {
                canonical_json(route.model_dump(mode="json", include={"vault", "aws", "ibm"})): True
                for route in routes
            },
        }
