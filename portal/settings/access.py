"""Sign-on, sessions, tokens and their limits."""

import os
from datetime import timedelta
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def _text(name: str, default: str = "") -> str:
    # Not django-environ, which takes a secret that starts with $ for another variable's name.
    return os.environ.get(name, "").strip() or default


def _number(name: str, default: int, *, least: int = 1, most: int = 3650) -> int:
    text = _text(name, str(default))
    if not (text.isdecimal() and least <= int(text) <= most):
        raise ImproperlyConfigured(f"{name} must be a whole number from {least} to {most:,}.")
    return int(text)


def _switch(name: str, *, default: bool) -> bool:
    text = _text(name, str(default)).lower()
    if text not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ImproperlyConfigured(f"{name} must be true or false.")
    return text in ("true", "on", "yes", "1")


_DISCOVERY = "/.well-known/openid-configuration"
OIDC_ISSUER = _text("PORTAL_OIDC_ISSUER").removesuffix(_DISCOVERY).rstrip("/")
OIDC_CLIENT_ID = _text("PORTAL_OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = _text("PORTAL_OIDC_CLIENT_SECRET")
OIDC_NAME = _text("PORTAL_OIDC_NAME", "your company account")
OIDC_SCOPES = _text("PORTAL_OIDC_SCOPES", "openid profile email").replace(",", " ").split()
OIDC_USERNAME_CLAIM = _text("PORTAL_OIDC_USERNAME_CLAIM", "preferred_username")
OIDC_GROUPS_CLAIM = _text("PORTAL_OIDC_GROUPS_CLAIM", "groups")
GROUP_LAPSE = timedelta(days=_number("PORTAL_GROUP_LAPSE_DAYS", 30))

LOCAL_SIGN_IN = _switch("PORTAL_LOCAL_SIGN_IN", default=True)
REQUIRE_TOTP = _switch("PORTAL_REQUIRE_TOTP", default=False)
SESSION_COOKIE_AGE = 60 * 60 * _number("PORTAL_SESSION_HOURS", 12, most=720)
SESSION_IDLE_SECONDS = 60 * _number("PORTAL_SESSION_IDLE_MINUTES", 120, least=5, most=43_200)

TOKEN_MAX_DAYS = _number("PORTAL_TOKEN_MAX_DAYS", 0, least=0)
RATE_LIMIT = _number("PORTAL_RATE_LIMIT", 6000, least=0, most=1_000_000)
PROXY_COUNT = _number("PORTAL_PROXY_COUNT", 0, least=0, most=10)

if OIDC_ISSUER:
    _issuer = urlsplit(OIDC_ISSUER)
    _is_local = _issuer.scheme == "http" and _issuer.hostname in ("127.0.0.1", "localhost", "::1")
    if not (_is_local or (_issuer.scheme == "https" and _issuer.hostname)):
        raise ImproperlyConfigured("PORTAL_OIDC_ISSUER must be the provider's https:// address.")
    if not OIDC_CLIENT_ID:
        raise ImproperlyConfigured("PORTAL_OIDC_ISSUER needs PORTAL_OIDC_CLIENT_ID.")
elif not LOCAL_SIGN_IN:
    raise ImproperlyConfigured(
        "With PORTAL_LOCAL_SIGN_IN off and no PORTAL_OIDC_ISSUER, nobody could sign in."
    )
