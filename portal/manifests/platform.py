"""The documents that platform admins write: Environment, Cluster, Backend and Tenant."""

import base64
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import AfterValidator, Field, SecretStr

from portal.manifests.fields import (
    DNS_LABEL,
    BaseDocument,
    Duration,
    Labels,
    Metadata,
    Name,
    ObjectName,
    Ref,
    Schema,
    Screened,
    Trimmed,
    Url,
    UserName,
    matching,
)
from portal.manifests.problems import Violation

Provider = Literal[
    "vault",
    "aws-secrets-manager",
    "aws-parameter-store",
    "ibm-secrets-manager",
    "gcp-secret-manager",
    "azure-key-vault",
    "other",
]
Role = Literal["viewer", "editor", "approver", "owner"]
Description = Annotated[str, Field(max_length=500), Screened]


class PlatformDocument(BaseDocument):
    kind: str
    metadata: Metadata

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.metadata.name)


class EnvironmentSpec(Schema):
    approvals: int = Field(ge=0, le=10)
    description: Description = ""


class EnvironmentDocument(PlatformDocument):
    kind: Literal["Environment"]
    spec: EnvironmentSpec


def _https(url: str) -> str:
    if urlsplit(url).scheme != "https":
        raise Violation("tls-required", "Use https://: the credential is never sent in the clear.")
    return url


def _certificates(value: str) -> str:
    try:
        pem = value.encode() if "-----" in value else base64.b64decode(value)
        certificates = x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise Violation(
            "invalid-certificate",
            "Give the CA certificate as PEM, or as base64 of it, like certificate-authority-data "
            "in a kubeconfig.",
        ) from None
    # Encoding anew drops whatever else was pasted with it, such as a private key.
    return base64.b64encode(b"".join(c.public_bytes(Encoding.PEM) for c in certificates)).decode()


def _bearer_token(value: SecretStr) -> SecretStr:
    token = value.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]{1,16384}", token):
        raise Violation("invalid-value", "A token is one line of ASCII with no spaces.")
    return SecretStr(token)


class Connection(Schema):
    server: Annotated[Url, AfterValidator(_https)]
    ca_data: Annotated[str, Field(max_length=200_000), AfterValidator(_certificates)] | None = None
    token: Annotated[SecretStr, AfterValidator(_bearer_token)] | None = Field(
        default=None, exclude=True
    )

    @property
    def address(self) -> str:
        """The server in one spelling, to tell whether two documents name the same one."""
        parts = urlsplit(self.server)
        return f"{parts.hostname}:{parts.port or 443}{parts.path}"


class ClusterMetadata(Metadata):
    labels: Labels = {}


class ClusterSpec(Schema):
    environment: Name
    connection: Connection
    namespaces: list[Name] = Field(default=[], max_length=200)
    drift: Literal["repair", "report"] = "repair"
    description: Description = ""


class ClusterDocument(PlatformDocument):
    kind: Literal["Cluster"]
    metadata: ClusterMetadata
    spec: ClusterSpec


class VaultConnection(Schema):
    server: Url
    mount: Annotated[
        Trimmed,
        matching(
            r"(?!.*/data$)[A-Za-z0-9_][-A-Za-z0-9_.]*(?:/[A-Za-z0-9_][-A-Za-z0-9_.]*)*",
            "Give the mount's path, such as 'secret', with no slash at either end and no /data.",
        ),
    ]
    version: Literal["v1", "v2"] | None = None


class StoreRef(Schema):
    kind: Literal["SecretStore", "ClusterSecretStore"]
    name: ObjectName


class Store(Schema):
    existing: StoreRef


class BackendOverride(Schema):
    vault: VaultConnection | None = None
    store: Store | None = None


class Route(Schema):
    """How the clusters of one environment reach a backend."""

    provider: Provider
    vault: VaultConnection | None = None
    store: StoreRef

    @property
    def key_space(self) -> str:
        """Equal for two routes on which one key names one secret."""
        if self.vault:
            return f"{self.vault.server.lower().removesuffix(':443')}/{self.vault.mount}"
        return f"{self.provider}/{self.store.kind}/{self.store.name}"


class BackendSpec(Schema):
    provider: Provider
    vault: VaultConnection | None = None
    store: Store
    environments: dict[Name, BackendOverride] = Field(default={}, max_length=100)
    min_refresh_interval: Duration = "10s"
    protected_secrets: list[ObjectName] = Field(default=[], max_length=100)
    description: Description = ""

    def route(self, environment: str) -> Route:
        override = self.environments.get(environment)
        return Route(
            provider=self.provider,
            vault=(override and override.vault) or self.vault,
            store=((override and override.store) or self.store).existing,
        )


class BackendDocument(PlatformDocument):
    kind: Literal["Backend"]
    spec: BackendSpec


class Member(Schema):
    user: UserName
    role: Role


NamespacePattern = Annotated[
    Trimmed,
    matching(
        rf"{DNS_LABEL}|(?:[a-z0-9][-a-z0-9]{{0,61}})?\*",
        "Use a namespace's name, or a prefix with one trailing *, such as 'payments-*'.",
    ),
]


class NamespaceGrant(Schema):
    environment: Name
    names: list[NamespacePattern] = Field(min_length=1, max_length=500)


class BackendGrant(Schema):
    name: Name
    prefixes: list[Trimmed] = Field(default=[], max_length=100)
    keys: list[Trimmed] = Field(default=[], max_length=500)
    environments: list[Name] = Field(default=[], max_length=100)
    shared: bool = False
    allow_find: bool = False

    def applies_in(self, environment: str) -> bool:
        return not self.environments or environment in self.environments


class TenantSpec(Schema):
    members: list[Member] = Field(default=[], max_length=2000)
    namespaces: list[NamespaceGrant] = Field(default=[], max_length=100)
    backends: list[BackendGrant] = Field(default=[], max_length=100)
    description: Description = ""


class TenantDocument(PlatformDocument):
    kind: Literal["Tenant"]
    spec: TenantSpec = TenantSpec()
