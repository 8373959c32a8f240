"""A cluster, and how the portal connects to it."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from portal.manifests.canonical import Json
from portal.manifests.fields import (
    Labels,
    Metadata,
    Name,
    Schema,
    Url,
)
from portal.manifests.platform.base import CaData, Description, PlatformDocument
from portal.manifests.problems import Violation


def _https(url: str) -> str:
    if urlsplit(url).scheme != "https":
        raise Violation("tls-required", "Use https://: the credential is never sent in the clear.")
    return url


def _bearer_token(value: SecretStr) -> SecretStr:
    token = value.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]{1,16384}", token):
        raise Violation("invalid-value", "A token is one line of ASCII with no spaces.")
    return SecretStr(token)


class Connection(Schema):
    server: Annotated[Url, AfterValidator(_https)]
    ca_data: CaData | None = None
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

    @property
    def submitted_credential(self) -> str | None:
        token = self.spec.connection.token
        return token.get_secret_value() if token else None

    @property
    def credential_audience(self) -> Json | None:
        return self.spec.connection.normalised()
