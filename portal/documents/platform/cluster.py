"""A cluster, and how the portal connects to it."""

import base64
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from pydantic import AfterValidator, Field, SecretStr, model_validator

from portal.documents.canonical import Json
from portal.documents.certificates import CaData
from portal.documents.fields import Labels, Metadata, Name, Schema, Trimmed, Url, matching
from portal.documents.platform.base import Description, PlatformDocument
from portal.documents.problems import Violation
from portal.operators.cluster_roles import OPERATOR_NAMESPACE

OWN_CLUSTER = "https://kubernetes.default.svc"
_EKS_DOMAINS = (
    ".eks.amazonaws.com",
    ".eks.amazonaws.com.cn",
    ".api.aws",
    ".api.amazonwebservices.com.cn",
)
_MAX_KEY_LENGTH = 20_000


def _https(url: str) -> str:
    if urlsplit(url).scheme != "https":
        raise Violation("tls-required", "Use https://: the credential is never sent in the clear.")
    return url


def _bearer_token(value: SecretStr) -> SecretStr:
    token = value.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]{1,16384}", token):
        raise Violation("invalid-value", "A token is one line of ASCII with no spaces.")
    return SecretStr(token)


def _private_key(value: SecretStr) -> SecretStr:
    text = value.get_secret_value()[:_MAX_KEY_LENGTH]
    try:
        pem = text.encode() if "-----" in text else base64.b64decode(text)
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Violation(
            "invalid-key",
            "Give the key with no passphrase, as PEM or as base64 of it, like client-key-data "
            "in a kubeconfig.",
        ) from None
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return SecretStr(key.private_bytes(encoding, form, serialization.NoEncryption()).decode())


class Eks(Schema):
    """The workers sign in with their own AWS identity, or with a role that it may assume."""

    cluster_name: Annotated[
        Trimmed,
        matching(r"[0-9A-Za-z][-0-9A-Za-z_]{0,99}", "Use the cluster's name in EKS, not its ARN."),
    ]
    region: Annotated[
        Trimmed, matching(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", "Use a region such as eu-west-1.")
    ]
    role_arn: (
        Annotated[
            Trimmed,
            matching(
                r"arn:aws[-a-z]*:iam::[0-9]{12}:role/[-A-Za-z0-9_+=,.@/]+",
                "Use a role's ARN, such as arn:aws:iam::111122223333:role/secret-portal.",
            ),
        ]
        | None
    ) = None


class Connection(Schema):
    server: Annotated[Url, AfterValidator(_https)]
    ca_data: CaData | None = None
    token: Annotated[SecretStr, AfterValidator(_bearer_token)] | None = Field(
        default=None, exclude=True
    )
    client_certificate: CaData | None = Field(
        default=None, exclude=True, json_schema_extra={"writeOnly": True}
    )
    client_key: Annotated[SecretStr, AfterValidator(_private_key)] | None = Field(
        default=None, exclude=True
    )
    in_cluster: bool = False
    eks: Eks | None = None

    @model_validator(mode="before")
    @classmethod
    def _own_cluster_needs_no_address(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("inCluster") and not data.get("server"):
            return data | {"server": OWN_CLUSTER}
        return data

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        pair = self.client_certificate or self.client_key
        if sum(map(bool, (self.token, pair, self.in_cluster, self.eks))) > 1:
            message = "Give one of token, clientCertificate with clientKey, inCluster and eks."
            raise Violation("invalid-value", message)
        if pair and not self._key_fits_certificate():
            message = "Give clientCertificate together with the clientKey that belongs to it."
            raise Violation("invalid-key", message)
        return self

    @model_validator(mode="after")
    def _own_identity_stays_home(self) -> Self:
        """No secret has to be given again for these, so their address is not a free choice."""
        if self.in_cluster and (self.server != OWN_CLUSTER or self.ca_data):
            message = "inCluster is the cluster that the workers run in. Drop server and caData."
            raise Violation("invalid-value", message)
        if self.eks and not str(urlsplit(self.server).hostname).endswith(_EKS_DOMAINS):
            message = (
                "An IAM token is sent only to EKS. Use the endpoint that "
                "`aws eks describe-cluster` shows as the server."
            )
            raise Violation("invalid-value", message)
        return self

    def _key_fits_certificate(self) -> bool:
        if not (self.client_certificate and self.client_key):
            return False
        certificate = x509.load_pem_x509_certificate(base64.b64decode(self.client_certificate))
        key = serialization.load_pem_private_key(self.client_key.get_secret_value().encode(), None)
        try:
            return certificate.public_key() == key.public_key()
        except (ValueError, UnsupportedAlgorithm):
            return False

    @property
    def credential(self) -> str | None:
        """What is stored: a token, a certificate and its key as PEM, or a word for neither."""
        if self.in_cluster or self.eks:
            return "eks" if self.eks else "in-cluster"
        if self.client_certificate and self.client_key:
            chain = base64.b64decode(self.client_certificate).decode()
            return chain + self.client_key.get_secret_value()
        return self.token.get_secret_value() if self.token else None

    @property
    def address(self) -> str:
        """The server in one spelling, to tell whether two documents name the same one."""
        parts = urlsplit(self.server)
        return f"{parts.hostname}:{parts.port or 443}{parts.path}"


Principal = Annotated[
    Trimmed, matching(r"[^\x00-\x1f\x7f]+", "Use the name as Kubernetes knows it, on one line.")
]


class AdmissionPolicy(Schema):
    """Who, beside the portal, may write ESO's objects in tenants' namespaces."""

    mode: Literal["warn", "deny"] = "warn"
    users: list[Principal] = Field(default=[], max_length=100)
    groups: list[Principal] = Field(default=[], max_length=100)


class ClusterMetadata(Metadata):
    labels: Labels = {}


class ClusterSpec(Schema):
    environment: Name
    connection: Connection
    namespaces: list[Name] = Field(default=[], max_length=200)
    drift: Literal["repair", "report"] = "repair"
    description: Description = ""
    operator_profiles: list[Name] = Field(default=[], max_length=50)
    operator_namespaces: list[Name] = Field(default=[OPERATOR_NAMESPACE], max_length=50)
    encryption_attestation: Description = ""
    admission_policy: AdmissionPolicy = AdmissionPolicy()


class ClusterDocument(PlatformDocument):
    kind: Literal["Cluster"]
    metadata: ClusterMetadata
    spec: ClusterSpec

    @property
    def submitted_credential(self) -> str | None:
        return self.spec.connection.credential

    @property
    def credential_audience(self) -> Json | None:
        return self.spec.connection.normalised()
