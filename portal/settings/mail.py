"""The mail server. Without one, no mail is queued."""

from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from portal.settings.environment import text

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}

_given = text("PORTAL_SMTP_URL")
try:
    _url = urlsplit(_given or "smtp://")
    EMAIL_PORT = _url.port or _PORTS[_url.scheme]
    _is_readable = _url.scheme in _PORTS and bool(_url.hostname or not _given)
except (KeyError, ValueError):
    _is_readable = False
if not _is_readable:
    raise ImproperlyConfigured(
        "PORTAL_SMTP_URL must be smtp://, smtp+tls:// or smtp+ssl://, then "
        "[USER:PASSWORD@]HOST[:PORT], with the user and password percent-encoded."
    )

EMAIL_HOST = _url.hostname or ""
EMAIL_HOST_USER = unquote(_url.username or "")
EMAIL_HOST_PASSWORD = unquote(_url.password or "")
EMAIL_USE_TLS = _url.scheme == "smtp+tls"
EMAIL_USE_SSL = _url.scheme == "smtp+ssl"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = text("PORTAL_MAIL_FROM")
if EMAIL_HOST and "@" not in parseaddr(DEFAULT_FROM_EMAIL)[1]:
    raise ImproperlyConfigured("With PORTAL_SMTP_URL, set PORTAL_MAIL_FROM to a sender's address.")
