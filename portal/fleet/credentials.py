"""Encryption at rest for the portal's own credentials."""

import hashlib
import hmac
import uuid

from cryptography.fernet import InvalidToken

from portal.encryption import fernet
from portal.fleet.models import Credential

# A renewed secret is stored behind the digest of the one that was submitted.
_RENEWED = "\0renewed\0"


def store(credential_id: uuid.UUID, secret: str) -> Credential:
    return Credential.objects.create(id=credential_id, ciphertext=_encrypt(secret))


def reveal(credential: Credential) -> str | None:
    """Return the secret, or None if another key encrypted it."""
    opened = _open(credential)
    return opened[1] if opened else None


def matches(credential: Credential | None, secret: str) -> bool:
    """Tell whether this is the stored secret, or the one from which that was renewed."""
    opened = _open(credential) if credential else None
    known = (opened[0], _digest(opened[1])) if opened else ()
    return any(hmac.compare_digest(digest, _digest(secret)) for digest in known)


def was_renewed_from(credential: Credential, secret: str) -> bool:
    return matches(credential, secret) and reveal(credential) != secret


def renew(credential: Credential, secret: str) -> bool:
    """Replace the secret, unless the row has been erased or renewed since it was read."""
    if (opened := _open(credential)) is None:
        return False
    as_read = Credential.objects.filter(id=credential.id, ciphertext=credential.ciphertext)
    return bool(as_read.update(ciphertext=_encrypt(f"{_RENEWED}{opened[0]}\0{secret}")))


def erase(credential_id: uuid.UUID | None) -> None:
    if credential_id:
        Credential.objects.filter(id=credential_id).delete()


def _encrypt(text: str) -> str:
    return fernet().encrypt(text.encode()).decode()


def _open(credential: Credential) -> tuple[str, str] | None:
    """Return the digest of what was submitted, and the secret that is in use."""
    try:
        text = fernet().decrypt(credential.ciphertext).decode()
    except InvalidToken:
        return None
    if not text.startswith(_RENEWED):
        return _digest(text), text
    digest, _, secret = text.removeprefix(_RENEWED).partition("\0")
    return digest, secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
