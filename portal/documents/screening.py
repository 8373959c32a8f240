"""Keeps pasted credentials out of the free text that the portal stores."""

import re

from portal.documents.problems import Violation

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
# Stored documents are screened again when they are read, so these apply to new text only.
_IN_NEW_TEXT = {
    "a private key": r"PRIVATE KEY(?: BLOCK)?-----[-\w\s:,.\\]{0,200}?[A-Za-z0-9+/]{40}",
    "a private key in base64": r"LS0tLS1CRUdJTiB\w{0,12}?(?:UklWQVRF|UFJJVkFU|SSVZBVEU)",
    "a password in an address": r"://[\w.%-]{0,100}:(?!(?i:password|x+)@)[^\s/@{}$<%*\"']{6,200}@",
    "an AWS secret key": r"(?i:secret_?access_?key)\W{1,6}[A-Za-z0-9+/]{40}(?![\w+/])",
    "a GitLab token": r"\bglpat-[\w-]{20}",
    "a Google API key": r"\bAIza[\w-]{35}",
    "a Stripe key": r"\b[rs]k_live_\w{20}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/\w{20}",
}
_NEW_PATTERNS = {name: re.compile(pattern) for name, pattern in _IN_NEW_TEXT.items()}
_NAME_LIKE = re.compile(r"[-\w./]{1,253}", re.ASCII)
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


def credential_in(text: str) -> str | None:
    """Name the kind of credential that the text seems to hold."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(text)), None)


def credential_in_new(text: str) -> str | None:
    """Look for more kinds, in text that has just been typed, imported or read from a cluster."""
    found = (name for name, pattern in _NEW_PATTERNS.items() if pattern.search(text))
    return next(found, None) or credential_in(text)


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
        raise _pasted(credential)
    return text


def screened_as_new(text: str) -> str:
    if credential := credential_in_new(text):
        raise _pasted(credential)
    return screened(text)


def _pasted(credential: str) -> Violation:
    return Violation(
        "looks-like-credential",
        f"This text seems to hold {credential}. The portal stores references only: "
        "put the value in the backend and name its key.",
    )
