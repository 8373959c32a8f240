"""What an OpenID provider says about a person, read with suspicion."""

import re
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from portal.accounts.models import as_username, is_address
from portal.manifests.canonical import Json
from portal.manifests.fields import USER_NAME
from portal.manifests.platform.members import GROUP_NAME, MAX_GROUP_NAME
from portal.manifests.screening import storable
from portal.refusals import Forbidden

MAX_GROUPS = 2000


@dataclass(frozen=True)
class Claims:
    issuer: str
    subject: str
    username: str  # For a new account. Empty if the provider gave none that can be used.
    email: str
    groups: frozenset[str]

    @classmethod
    def read(cls, claims: Json) -> "Claims":
        subject = claims.get("sub")
        if not _is_line(subject):
            raise Forbidden("The provider named no subject.", code="bad-claims")
        email = claims.get("email")
        # Some providers never send email_verified, and some send it as text.
        is_doubted = str(claims.get("email_verified")).lower() == "false"
        email = email if isinstance(email, str) and is_address(email) and not is_doubted else ""
        wanted = settings.OIDC_USERNAME_CLAIM
        offered = (None if wanted == "email" else _at(claims, wanted), email)
        names = (as_username(name) for name in offered if isinstance(name, str))
        username = next((name for name in names if re.fullmatch(USER_NAME, name)), "")
        return cls(claims["iss"], str(subject), username, email, _groups(claims))


def _at(claims: Json, path: str) -> Any:
    """A claim's name may hold dots itself, or lead into an object, like realm_access.roles."""
    if path in claims:
        return claims[path]
    first, _, rest = path.partition(".")
    return _at(claims[first], rest) if isinstance(claims.get(first), dict) else None


def _is_line(value: object) -> bool:
    if not isinstance(value, str) or len(value) > MAX_GROUP_NAME:
        return False
    return storable(value) == value and bool(re.fullmatch(GROUP_NAME, value))


def _groups(claims: Json) -> frozenset[str]:
    value = _at(claims, settings.OIDC_GROUPS_CLAIM)
    listed = value if isinstance(value, list) else [value]
    if len(listed) > MAX_GROUPS:
        message = f"The provider named over {MAX_GROUPS:,} groups. Have it send only the portal's."
        raise Forbidden(message, code="bad-claims")
    # What is left out here, no document could name.
    return frozenset(group for group in listed if _is_line(group))
