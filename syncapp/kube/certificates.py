"""Signing in with a client certificate."""

import secrets
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat


def present_certificate(tls: ssl.SSLContext, chain_and_key: str) -> None:
    """`ssl` reads keys only from files, so it gets one under a password that is never written."""
    pem, password = chain_and_key.encode(), secrets.token_hex(32).encode()
    key = serialization.load_pem_private_key(pem, None)
    locked = serialization.BestAvailableEncryption(password)
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(c.public_bytes(Encoding.PEM) for c in x509.load_pem_x509_certificates(pem))
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, locked))
        file.flush()
        tls.load_cert_chain(file.name, password=password)
