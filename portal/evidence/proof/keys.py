"""Ed25519 keys. A public key is known by its own 32 bytes, in URL-safe base64."""

import base64
import re
from collections.abc import Iterable
from functools import lru_cache

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from portal.evidence.proof.errors import Unusable

_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----([A-Za-z0-9+/=\s]+)-----END PUBLIC KEY-----")


def encoded(value: bytes) -> str:
    return base64.urlsafe_b64encode(value).rstrip(b"=").decode()


def decoded(text: str) -> bytes:
    """Refuse every spelling but one, so that no character of a signature can change unnoticed."""
    value = base64.urlsafe_b64decode(text + "==")
    if encoded(value) != text:
        raise ValueError("This is not URL-safe base64.")
    return value


def _message(purpose: str, content: bytes) -> bytes:
    return f"secret-portal {purpose} 1\n".encode() + content


class SigningKey:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = encoded(self._key.public_key().public_bytes_raw())

    def sign(self, purpose: str, content: bytes) -> str:
        """The purpose is signed too, so that a record can never pass for a manifest."""
        return encoded(self._key.sign(_message(purpose, content)))


@lru_cache(maxsize=64)
def public_key(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(decoded(key))


def is_signed(keys: Iterable[str], purpose: str, content: bytes, signature: str) -> bool:
    for key in keys:
        try:
            public_key(key).verify(decoded(signature), _message(purpose, content))
        except (InvalidSignature, ValueError):
            continue
        return True
    return False


def to_pem(keys: Iterable[str]) -> str:
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return "".join(public_key(key).public_bytes(*form).decode() for key in keys)


def from_pem(text: str) -> list[str]:
    advice = "Use the portal's key.pem, from /api/v1/audit/key.pem."
    try:
        found = [serialization.load_der_public_key(base64.b64decode(b)) for b in _PEM.findall(text)]
    except (ValueError, UnsupportedAlgorithm):
        raise Unusable(f"The key file is damaged. {advice}") from None
    keys = [encoded(key.public_bytes_raw()) for key in found if isinstance(key, Ed25519PublicKey)]
    if not keys:
        raise Unusable(f"The key file holds no Ed25519 public key. {advice}")
    return keys
