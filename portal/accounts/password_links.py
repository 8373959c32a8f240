"""Links that set a password. Only a user's newest one works, once and within three days."""

import secrets

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from portal.accounts.models import User


class _Tokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """Django's value, with the salt in place of the e-mail address."""
        login = user.last_login.replace(microsecond=0, tzinfo=None) if user.last_login else ""
        return f"{user.pk}{user.password}{login}{timestamp}{user.current_link_salt}"


def void_links(user: User) -> None:
    user.link_salt = secrets.token_urlsafe(16)
    user.save(update_fields=["link_salt"])


def new_link(user: User) -> str:
    """Return the path of a new link, which voids the earlier ones."""
    void_links(user)
    encoded_id = urlsafe_base64_encode(str(user.pk).encode())
    return f"/set-password/{encoded_id}/{_Tokens().make_token(user)}/"


def user_of_link(encoded_id: str, token: str) -> User | None:
    try:
        user = User.objects.get(id=urlsafe_base64_decode(encoded_id).decode(), is_active=True)
    except (ValueError, ValidationError, User.DoesNotExist):
        return None
    return user if _Tokens().check_token(user, token) else None
