"""The key that signs, and the public keys of those that did before. None is in the database."""

import base64
import hmac
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from portal.actors import Actor
from portal.audit import log
from portal.documents.fields import Ref
from portal.encryption import current_keys
from portal.evidence.proof.keys import SigningKey, encoded, public_key
from portal.keyfiles import write_whole
from portal.refusals import Conflict

_RETIRED = "public:"


@dataclass(frozen=True)
class Keyring:
    signing: SigningKey
    public: list[str]  # The signing key's comes first.


def _file() -> Path:
    return Path(settings.DATA_DIR) / "signing.key"


def _is_set_by_environment() -> bool:
    return bool(settings.SIGNING_KEYS or os.environ.get("PORTAL_ENCRYPTION_KEY"))


def stored_keys(*, may_write: bool = True) -> str:
    if settings.SIGNING_KEYS:
        return str(settings.SIGNING_KEYS)
    if not _file().exists():
        # Derived, so that processes which share only the older keys sign with the same one.
        first = encoded(hmac.digest(current_keys()[-1].encode(), b"signing key", "sha256"))
        if _is_set_by_environment() or not may_write:
            return first
        write_whole(_file(), f"{first}\n", replace=False)
    return _file().read_text(errors="replace")


def load_keyring(*, may_write: bool = True) -> Keyring:
    """Read at each use, so that a rotation needs no restart."""
    try:
        seed, *retired = stored_keys(may_write=may_write).replace(",", " ").split()
        signing = SigningKey(base64.urlsafe_b64decode(seed + "=="))
        public = [signing.public, *(key.removeprefix(_RETIRED) for key in retired)]
        for key in public:
            public_key(key)
    except ValueError:
        source = "PORTAL_SIGNING_KEY" if settings.SIGNING_KEYS else _file().name
        message = f"The portal cannot sign: {source} is damaged. Restore it from a backup."
        raise Conflict(message, code="signing-key") from None
    return Keyring(signing, public)


def rotate_key(actor: Actor) -> str | None:
    """Retire the signing key. Where the environment has the keys, return the value to set there."""
    with log.attempt(actor, "audit.rotate-key", Ref("AuditLog", "key")) as entry, log.writing():
        actor.require_platform_admin()
        old, seed = load_keyring(), secrets.token_bytes(32)
        keys = ",".join([encoded(seed), *(_RETIRED + key for key in old.public)])
        entry.before, entry.after = {"key": old.signing.public}, {"key": SigningKey(seed).public}
        entry.detail = {"in_use": not _is_set_by_environment()}
        log.record(actor, entry)
        if _is_set_by_environment():
            return keys
        write_whole(_file(), f"{keys}\n")
    return None
