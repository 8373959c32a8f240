"""Keeps pasted credentials out of the free text that the portal stores."""

import re

from portal.manifests.problems import Violation

_CREDENTIALS = {
    "a private key": r"PRIVATE KEY-----(?:\s|\\n){1,20}[A-Za-z0-9+/]{20}",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a Vault token": r"\bhv[sbr]\.[\w-]{24}",
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{22})",
    "a Slack token": r"\bxox[abprs]-[0-9]{8}",
    "a signed token": r"(?<![\w-])eyJ[\w-]{10,2000}\.eyJ[\w-]{10}",
    "a portal token": r"\bspt_[\w-]{43}",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _CREDENTIALS.items()}
_NAME_LIKE = re.compile(r"[-\w./]{1,253}", re.ASCII)
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


def credential_in(text: str) -> str | None:
    """Name the kind of credential that the text seems to hold."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(text)), None)


def quotable(name: str) -> bool:
    """Tell whether a message may repeat this part of the input."""
    return bool(_NAME_LIKE.fullmatch(name)) and not credential_in(name)


def storable(text: str) -> str:
    """Make any text fit for a query: PostgreSQL refuses a NUL, and every driver a surrogate."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def screened(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise Violation("control-character", "Remove the control character from this text.")
    if credential := credential_in(text):
        raise Violation(
            "looks-like-credential",
            f"This text seems to hold {credential}. The portal stores references only: "
            "put the value in the backend and name its key.",
        )
    return text
