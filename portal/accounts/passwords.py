"""Checking what somebody types to prove who they are: throttled, and on the record."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib import auth

from portal.accounts import limits, second_factor
from portal.accounts.models import User
from portal.accounts.users import record_failed_sign_in
from portal.actors import Actor
from portal.audit import log
from portal.refusals import Forbidden, Refusal


def require_local_sign_in() -> None:
    if not settings.LOCAL_SIGN_IN:
        message = f"Passwords are switched off. Sign in with {settings.OIDC_NAME}."
        raise Forbidden(message, code="local-sign-in-off")


@contextmanager
def _signing_in(visitor: Actor, name: str) -> Iterator[None]:
    try:
        require_local_sign_in()
        yield
    except Refusal as refusal:
        record_failed_sign_in(visitor, name, refusal.code)
        refusal.recorded = True
        raise


def check_password(visitor: Actor, name: str, password: str) -> User:
    with _signing_in(visitor, name), limits.guess(limits.password_limits(visitor, name)):
        user = auth.authenticate(username=name, password=password)
        if not isinstance(user, User):
            message = "Enter a correct username and password. Case matters in the password."
            raise Forbidden(message, code="wrong-credentials")
    return user


def check_code(visitor: Actor, user: User, code: str) -> str:
    """Return which kind of code it was."""
    with _signing_in(visitor, user.username), limits.guess(limits.code_limits(user)):
        return second_factor.use_code(user, code)


def confirm_password(actor: Actor, action: str, password: str) -> None:
    """Before an act for which an unattended session must not be enough."""
    user = User.objects.get(id=actor.user_id)
    with log.attempt(actor, action, user.ref), limits.guess(limits.confirmation_limits(user)):
        if not user.check_password(password):
            raise Forbidden("That is not your password.", code="wrong-credentials")


def confirm_code(actor: Actor, action: str, code: str) -> None:
    """The same, for a user who has a second factor."""
    user = User.objects.get(id=actor.user_id)
    if user.has_second_factor:
        with log.attempt(actor, action, user.ref), limits.guess(limits.code_limits(user)):
            second_factor.use_code(user, code)
