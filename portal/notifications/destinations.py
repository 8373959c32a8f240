"""Checks a channel's address or URL as it is typed. No message here repeats a URL."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from portal.notifications.addresses import objection_to
from portal.notifications.networks import allowed_networks
from portal.notifications.results import EXPLANATIONS
from portal.refusals import Malformed

MAX_URL = 2000
_MAX_ADDRESS = 254
# The last label has a letter first, or a resolver could read the name as a number: 0x7f.1.
_HOST_NAME = re.compile(r"(?=.{1,253}$)([\w-]{1,63}\.)*[a-z][\w-]{0,62}\.?", re.ASCII)


def checked_address(address: str) -> str:
    with suppress(ValidationError):
        validate_email(address)
        if len(address) <= _MAX_ADDRESS and address.isprintable():
            return address
    raise Malformed.value("destination", "Give one e-mail address, such as team@example.com.")


def checked_host(url: str) -> str:
    """Return the host. A name is judged by its addresses, at each send."""
    if len(url) > MAX_URL:
        raise Malformed.value("destination", f"Keep the URL to {MAX_URL:,} characters.")
    if not re.fullmatch(r"[!-\[\]-~]*", url):
        raise Malformed.value(
            "destination", "Percent-encode the URL's spaces, backslashes and non-ASCII characters."
        )
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme not in ("http", "https") or parts.port == 0:
            raise ValueError
        if _HOST_NAME.fullmatch(host):
            return host
        objection = objection_to(host, allowed_networks(), encrypted=parts.scheme == "https")
    except ValueError:
        raise Malformed.value(
            "destination", "Give a URL such as https://hooks.example.com/path."
        ) from None
    if objection:
        raise Malformed.value("destination", EXPLANATIONS[objection])
    return host[:_MAX_ADDRESS]
