"""Issuing, checking and revoking personal API tokens."""

import hashlib
import secrets
import uuid
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from portal.accounts.models import Token, User, as_username
from portal.actors import Actor
from portal.audit import log
from portal.manifests.fields import Ref
from portal.manifests.problems import Problem
from portal.refusals import Forbidden, Malformed, NotFound
from portal.texts import accepted_text

PREFIX = "spt_"
MAX_DAYS = 3650
# Noting every use would make every read a write.
_LAST_USE_PRECISION = timedelta(minutes=5)


def _hash(secret: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def tokens_for(actor: Actor) -> QuerySet[Token]:
    tokens = Token.objects.current().select_related("user").order_by("-valid_from")
    return tokens if actor.reads_everything else tokens.filter(user_id=actor.user_id)


def create_token(
    actor: Actor, name: str, *, label: str = "", days: int | None = None
) -> tuple[Token, str]:
    """Return the token's row and its text, which can never be shown again."""
    with log.attempt(actor, "token.create") as entry, log.writing():
        # A token is its owner: one made for somebody else could approve its maker's change.
        if actor.type != "system" and name != actor.name:
            raise Forbidden("You can create tokens only for yourself.")
        if actor.token_id:
            raise Forbidden("A token cannot create another. Sign in, or use the command line.")
        user = User.objects.filter(username=as_username(name), is_active=True).first()
        if user is None:
            raise NotFound("user")
        if days is not None and not 1 <= days <= MAX_DAYS:
            message = f"A token lasts from 1 to {MAX_DAYS} days."
            raise Malformed(problems=[Problem("", "days", "invalid-value", message)])
        secret = PREFIX + secrets.token_urlsafe(32)
        token = Token(user=user, label=accepted_text(label, "label", limit=100), hash=_hash(secret))
        token.expires_at = timezone.now() + timedelta(days=days) if days else None
        entry.subject = token.ref
        entry.after = {"user": user.username, "label": token.label, "days": days}
        token.opened(log.record(actor, entry)).save(force_insert=True)
    return token, secret


def revoke_token(actor: Actor, token_id: uuid.UUID) -> None:
    with log.attempt(actor, "token.revoke", Ref("Token", str(token_id))) as entry, log.writing():
        token = tokens_for(actor).filter(id=token_id).first()
        if token is None:
            raise NotFound("token")
        if token.user_id != actor.id:
            actor.require_platform_admin()
        entry.before = {"user": token.user.username, "label": token.label}
        Token.objects.filter(id=token_id).close(log.record(actor, entry))


def authenticate_token(visitor: Actor, secret: str) -> Token | None:
    token = Token.objects.select_related("user").filter(hash=_hash(secret)).first()
    if token is None or not token.is_usable or not token.user.is_active:
        subject = token.ref if token else Ref("Token", "")
        reason = "token-ended" if token else "token-unknown"
        log.record_anonymous_failure(visitor, log.Entry("token.use", subject, "refused", reason))
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > _LAST_USE_PRECISION:
        Token.objects.filter(id=token.id).update(last_used_at=now)
    return token
