"""Certificates in a document."""

import base64
from typing import Annotated

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import AfterValidator, Field

from portal.documents.problems import Violation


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


CaData = Annotated[str, Field(max_length=200_000), AfterValidator(_certificates)]
