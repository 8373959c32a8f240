"""Checking the keys against the database, and rotating the one that encrypts credentials."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from portal.accounts.models import SecondFactor
from portal.actors import Actor
from portal.audit import log
from portal.audit.models import AuditEvent
from portal.documents.fields import Ref
from portal.encryption import current_keys, fernet
from portal.evidence.keyring import load_keyring, stored_keys
from portal.evidence.proof.checkpoints import ACTION as CHECKPOINT
from portal.fleet.models import Credential
from portal.keyfiles import write_whole
from portal.operations.models import KeyCheck

_ENCRYPTED: tuple[Any, ...] = (KeyCheck, Credential, SecondFactor)
_KEY = Ref("Installation", "encryption key")


def key_source() -> str:
    return str(settings.ENCRYPTION_KEY_FILE or "PORTAL_ENCRYPTION_KEY")


def opens(ciphertext: str, keys: list[str] | None = None) -> bool:
    try:
        fernet(keys).decrypt(ciphertext)
    except InvalidToken:
        return False
    return True


def is_key_wrong() -> bool:
    """Only reads. A database that holds no proof yet contradicts no key."""
    return not all(map(opens, KeyCheck.objects.values_list("ciphertext", flat=True)))


def check_key() -> None:
    """Refuse keys that are not the database's. The first process to start leaves the proof."""
    if not KeyCheck.objects.exists():
        # Credentials can be older than the proof.
        stored = Credential.objects.values_list("ciphertext", flat=True)
        if not stored or any(map(opens, stored)):
            proof = KeyCheck(ciphertext=fernet().encrypt(b"secret-portal").decode())
            KeyCheck.objects.bulk_create([proof], ignore_conflicts=True)
    if is_key_wrong() or not KeyCheck.objects.exists():
        raise ImproperlyConfigured(
            f"{key_source()} is not the key that encrypted this database. Restore that key. "
            "If it is lost for good, run: secret-portal keys accept-loss"
        )
    _check_signing_key()


def _check_signing_key() -> None:
    public_keys = load_keyring(may_write=False).public
    checkpoint = AuditEvent.objects.filter(action=CHECKPOINT).order_by("sequence").last()
    # A damaged event is for the verification to report, which needs the portal to run.
    with suppress(ValueError, LookupError, TypeError):
        if checkpoint and (signer := checkpoint.content["detail"]["key"]) not in public_keys:
            raise ImproperlyConfigured(
                "The signing key is not the one that signed the last checkpoint. Restore "
                "signing.key or PORTAL_SIGNING_KEY. If that key was yours and is lost for good, "
                f"take a new one from 'secret-portal keys generate', and add ',public:{signer}'."
            )


def count_unreadable(keys: list[str] | None = None) -> int:
    stored = (model.objects.values_list("ciphertext", flat=True) for model in _ENCRYPTED[1:])
    return sum(not opens(ciphertext, keys) for rows in stored for ciphertext in rows)


def reencrypt(actor: Actor) -> int:
    """Encrypt all that can be read with the first key, and return how many credentials that is."""
    keys, count = fernet(), 0
    with log.writing():
        for model in _ENCRYPTED:
            for key, old in model.objects.values_list("pk", "ciphertext"):
                with suppress(InvalidToken):
                    # Unless it was renewed meanwhile, which used the first key too.
                    as_read = model.objects.filter(pk=key, ciphertext=old)
                    done = as_read.update(ciphertext=keys.rotate(old).decode())
                    count += done if model is not KeyCheck else 0
        log.record(actor, log.Entry("installation.reencrypt", _KEY, detail={"credentials": count}))
    return count


def rotate_key_file(actor: Actor, file: Path) -> int:
    """Earlier keys stay in the file, for older backups and for writes that are under way."""
    load_keyring()  # The first signing key is derived from this one, and must be on disk by now.
    with log.writing():
        keys = [Fernet.generate_key().decode(), *current_keys()]
        write_whole(file, "\n".join(keys) + "\n")
    return reencrypt(actor)


def rotation_steps() -> list[dict[str, str]]:
    """Return the settings to roll out in turn, so that every process can read at every moment."""
    old, new = current_keys(), Fernet.generate_key().decode()
    signing = {} if settings.SIGNING_KEYS else {"PORTAL_SIGNING_KEY": stored_keys().strip()}
    orders = ([*old, new], [new, *old], [new])
    steps = [{"PORTAL_ENCRYPTION_KEY": ",".join(keys)} for keys in orders]
    return [steps[0] | signing, *steps[1:]]


def accept_loss(actor: Actor) -> int:
    """Make the present key the database's. Return how many credentials must be given again."""
    with log.writing():
        proof = fernet().encrypt(b"secret-portal").decode()
        KeyCheck.objects.update_or_create(defaults={"ciphertext": proof})
        lost = count_unreadable()
        log.record(actor, log.Entry("installation.accept-key-loss", _KEY, detail={"lost": lost}))
    return lost
