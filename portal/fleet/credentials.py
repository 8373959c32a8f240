"""Encryption at rest for the portal's own credentials."""

import hmac
import uuid

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from portal.fleet.models import Credential


def store(credential_id: uuid.UUID, secret: str) -> Credential:
    ciphertext = Fernet(settings.ENCRYPTION_KEY).encrypt(secret.encode()).decode()
    return Credential.objects.create(id=credential_id, ciphertext=ciphertext)


def reveal(credential: Credential) -> str | None:
    """Return the secret, or None if another key encrypted it."""
    try:
        return Fernet(settings.ENCRYPTION_KEY).decrypt(credential.ciphertext).decode()
    except InvalidToken:
        return None


def matches(credential: Credential | None, secret: str) -> bool:
    stored = credential and reveal(credential)
    return isinstance(stored, str) and hmac.compare_digest(stored, secret)


def erase(credential_id: uuid.UUID | None) -> None:
    if credential_id:
        Credential.objects.filter(id=credential_id).delete()
