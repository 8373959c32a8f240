"""One-time codes from an authenticator app (TOTP), and recovery codes for when it is lost."""

import base64
import hashlib
import hmac
import re
import secrets
from uuid import UUID

from cryptography.fernet import InvalidToken
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from portal import clock
from portal.accounts.models import SecondFactor, User
from portal.accounts.safeguards import (
    flag_widening,
    on_the_server,
    refuse_if_two_person,
    require_admin,
)
from portal.accounts.users import user_named
from portal.actors import Actor
from portal.audit import log
from portal.encryption import fernet
from portal.refusals import Conflict, Forbidden

STEP_SECONDS = 30
RECOVERY_CODES = 10


def new_secret() -> str:
    """Return a secret, encrypted. Only the page that sets it up sees it in the clear."""
    return fernet().encrypt(secrets.token_bytes(20)).decode()


def resume_or_start(ciphertext: str) -> str:
    """Go on with a secret that is being set up, unless its encryption key has been retired."""
    try:
        return fernet().rotate(ciphertext).decode()
    except InvalidToken:
        return new_secret()


def reveal(ciphertext: str) -> bytes:
    return fernet().decrypt(ciphertext)


def generator(ciphertext: str) -> TOTP:
    # Many authenticator apps know no other hash, and in an HMAC this one is sound.
    return TOTP(reveal(ciphertext), 6, SHA1(), STEP_SECONDS)  # noqa: S303


def _plain(code: str) -> bytes:
    return re.sub(r"[-\s]", "", code).lower().encode(errors="replace")


def _hash(code: str) -> str:
    return hashlib.sha256(_plain(code)).hexdigest()


def _step_of(ciphertext: str, code: str) -> int:
    """Return the time step that has this code, allowing one step of drift; or else 0."""
    try:
        totp = generator(ciphertext)
    except InvalidToken:  # The encryption key was replaced. Recovery codes still work.
        return 0
    now = int(clock.now().timestamp()) // STEP_SECONDS
    for step in (now + 1, now, now - 1):
        if hmac.compare_digest(totp.generate(step * STEP_SECONDS), _plain(code)):
            return step
    return 0


def _new_recovery_codes(factor: SecondFactor) -> list[str]:
    texts = (base64.b32encode(secrets.token_bytes(10)).decode() for _ in range(RECOVERY_CODES))
    codes = ["-".join(re.findall("....", text.lower())) for text in texts]
    factor.recovery_hashes = [_hash(code) for code in codes]
    factor.save()
    return codes


def _factor_of(user_id: UUID) -> SecondFactor:
    if factor := SecondFactor.objects.filter(user_id=user_id).first():
        return factor
    raise Conflict("This account has no second factor.", code="no-second-factor")


def enable(actor: Actor, ciphertext: str, code: str) -> list[str]:
    """Return the recovery codes, which can never be shown again."""
    user = User.objects.get(id=actor.user_id)
    with log.attempt(actor, "user.enable-totp", user.ref) as entry, log.writing():
        if SecondFactor.objects.filter(user=user).exists():
            raise Conflict("You have a second factor already. Turn it off first.")
        if not (step := _step_of(ciphertext, code)):
            raise Forbidden("That is not the code that the app shows now.", code="wrong-code")
        log.record(actor, entry)
        current = fernet().rotate(ciphertext).decode()  # The key may have been rotated meanwhile.
        return _new_recovery_codes(SecondFactor(user=user, ciphertext=current, last_step=step))


def renew_recovery_codes(actor: Actor) -> list[str]:
    with log.attempt(actor, "user.renew-recovery-codes") as entry, log.writing():
        factor = _factor_of(actor.user_id)
        entry.subject = factor.user.ref
        log.record(actor, entry)
        return _new_recovery_codes(factor)


def disable(actor: Actor) -> None:
    with log.attempt(actor, "user.disable-totp") as entry, log.writing():
        factor = _factor_of(actor.user_id)
        entry.subject = factor.user.ref
        factor.delete()
        log.record(actor, entry)


def require_may_reset(actor: Actor, user: User) -> None:
    if user.id == actor.id:
        raise Forbidden("Turn your own off on your account's page, with a code.")
    instead = on_the_server("user", "reset-totp", user.username)
    refuse_if_two_person(actor, instead, act="remove a second factor")


def reset(actor: Actor, name: str) -> None:
    """Remove the second factor of somebody who has lost it, and their recovery codes too."""
    with log.attempt(actor, "user.reset-totp") as entry, log.writing():
        require_admin(actor)
        user = user_named(actor, name)
        entry.subject = user.ref
        require_may_reset(actor, user)
        _factor_of(user.id).delete()
        log.record(actor, entry)
        flag_widening(actor, user.ref, f"Removed the second factor of {user.username}.")


def use_code(user: User, code: str) -> str:
    """Spend a code, which then works no more. Return which kind it was."""
    with log.writing():
        factor = _factor_of(user.id)
        if (step := _step_of(factor.ciphertext, code)) > factor.last_step:
            kind, factor.last_step = "totp", step
        elif _hash(code) in factor.recovery_hashes:
            kind = "recovery-code"
            factor.recovery_hashes.remove(_hash(code))
        else:
            raise Forbidden("That code is wrong, or has been used.", code="wrong-code")
        factor.save()
    return kind
