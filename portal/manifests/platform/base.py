"""What the platform's documents have in common."""

import base64
from typing import Annotated

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import AfterValidator, Field

from portal.manifests.canonical import Json
from portal.manifests.fields import (
    BaseDocument,
    Metadata,
    Ref,
    Screened,
)
from portal.manifests.problems import Violation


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


Description = Annotated[str, Field(max_length=500), Screened]
CaData = Annotated[str, Field(max_length=200_000), AfterValidator(_certificates)]


class PlatformDocument(BaseDocument):
    kind: str
    metadata: Metadata

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.metadata.name)

    @property
    def submitted_credential(self) -> str | None:
        """A credential of the portal's own that came with the document, and is kept apart."""
        return None

    @property
    def credential_audience(self) -> Json | None:
        """Where the credential is sent, or None if none is needed. A new audience needs it anew."""
        return None
