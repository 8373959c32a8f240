"""ARNs of secrets and parameters, which name a secret in any account and region."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from portal.providers.keys import PATH, KeyGrammar, Location

ARN_START = "arn:"
# AWS's own services put a '!' in the names of the secrets that they manage.
SECRET_NAME = PATH.replace("=@]", "=@!]")
_REGION_AND_ACCOUNT = r"[a-z]{2,4}(?:-[a-z]+)+-[0-9]:[0-9]{12}"
SECRET_ARN = rf"arn:aws[-a-z]*:secretsmanager:{_REGION_AND_ACCOUNT}:secret:{SECRET_NAME}"
PARAMETER_ARN = rf"arn:aws[-a-z]*:ssm:{_REGION_AND_ACCOUNT}:parameter/(?!(?i:aws)/){PATH}"

_PARTS = re.compile(r"arn:[^:]+:(\w+):([^:]+):([0-9]+):(?:secret:|parameter)(.*)", re.DOTALL)
_PROVIDERS = {"secretsmanager": "aws-secrets-manager", "ssm": "aws-parameter-store"}
_KNOWN_ACCOUNT = re.compile(r"[-a-z]+/[0-9]{12}/.+")
_SUFFIX = re.compile(r"-[A-Za-z0-9]{6}$")
_START_OF_SUFFIX = re.compile(r"-[A-Za-z0-9]{0,6}$")


class _Arn(NamedTuple):
    key_space: str
    name: str
    is_secret: bool


def _parse(text: str) -> _Arn | None:
    if not (parts := _PARTS.fullmatch(text)) or parts[1] not in _PROVIDERS:
        return None
    service, region, account, name = parts.groups()
    return _Arn(f"{_PROVIDERS[service]}/{account}/{region}", name, service == "secretsmanager")


def is_arn(key: str) -> bool:
    return key.startswith(ARN_START)


def names_in(text: str) -> list[str]:
    """Return the names that an ARN may stand for, in whichever account."""
    return [at.name for at in ArnGrammar().locations(text, "")] if _parse(text) else []


class ArnGrammar(KeyGrammar):
    has_arns = True

    def covers(self, granted: str, key: str, *, is_start: bool) -> bool:
        return is_arn(granted) == is_arn(key) and super().covers(granted, key, is_start=is_start)

    def locations(self, key: str, key_space: str, *, is_start: bool = False) -> Iterator[Location]:
        """AWS ends a secret's ARN in a dash and six characters, and finds it without them too.

        A name may end like that itself, so such an ARN counts as both secrets. A backend whose
        account is not known may be the ARN's.
        """
        if (arn := _parse(key)) is None:
            yield from super().locations(key, key_space, is_start=is_start)
            return
        suffix = arn.is_secret and (_START_OF_SUFFIX if is_start else _SUFFIX).search(arn.name)
        is_unknown = key_space and not _KNOWN_ACCOUNT.fullmatch(key_space)
        for space in (arn.key_space, *([key_space] if is_unknown else [])):
            yield Location(space, arn.name, is_start)
            if suffix:
                yield Location(space, arn.name[: suffix.start()])
            if not arn.is_secret and arn.name.count("/") == 1:  # `a` and `/a` are one parameter.
                yield Location(space, arn.name[1:], is_start)
