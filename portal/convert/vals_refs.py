"""One vals reference, parsed and never resolved."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

from portal.convert.drafts import shown
from portal.documents.canonical import Json
from portal.documents.loading.unrendered import UNEXPANDED, UNRENDERED
from portal.documents.problems import Violation
from portal.providers import PROVIDERS
from portal.providers.base import ProviderName

REFERENCE = re.compile(r"ref\+[a-z0-9]{1,40}://")

_WHOLE = re.compile(
    r"(?:secret)?ref\+(?P<scheme>[a-z0-9]+)://(?P<path>[^?#+\s]*+)"
    r"(?:\?(?P<query>[^#+\s]*+))?(?:#(?P<fragment>[^+\s]*+))?(?<![\",])\+?"
)
_SCHEMES = {p.imports.vals_scheme: p for p in PROVIDERS.values() if p.imports.vals_scheme}


@dataclass(frozen=True, slots=True)
class Reference:
    scheme: str
    provider: ProviderName
    remote_ref: Json  # A Vault key still starts with its mount.
    settings: dict[str, str]
    ignored: tuple[str, ...]  # Parameters that vals does not use in this form.


def parse_reference(text: str) -> Reference:
    if "{{" in text:
        raise Violation("unrendered-template", UNRENDERED)
    if "${" in text:
        raise Violation("unexpanded-placeholder", UNEXPANDED)
    match = _WHOLE.fullmatch(text)
    if match is None or len(REFERENCE.findall(text)) > 1:
        message = "A reference converts only as a whole value. Write this as a template instead."
        raise Violation("embedded-reference", message)
    if match["scheme"] not in _SCHEMES:
        message = (
            f"Only ref+{', ref+'.join(_SCHEMES)} convert. Add its entry to the mapping yourself."
        )
        raise Violation("unsupported-backend", message)
    provider = _SCHEMES[match["scheme"]]
    of_store, of_key = provider.imports.vals_settings, provider.imports.vals_options
    query = dict(reversed(parse_qsl(match["query"] or "")))  # The first of two wins.
    if "secret_id" in query:
        raise Violation("looks-like-credential", "secret_id is a credential. Remove it.")
    if unknown := [name for name in query if name not in (*of_store, *of_key)]:
        message = f"A mapping has no counterpart to the parameter {shown(unknown[0])}."
        raise Violation("unsupported-field", message)
    fragment = match["fragment"] or ""
    if "?" in fragment:
        raise Violation("invalid-value", "vals reads parameters only before the #. Move them.")
    steps = unquote(fragment).removeprefix("/").split("/") if fragment else []
    if "" in steps or "*" in steps:
        raise Violation("invalid-value", "Name one field after the #, as in #/password.")
    options = {name: query[name] for name in of_key if name in query}
    remote_ref = provider.imports.vals_reference(unquote(match["path"]), steps, options)
    settings = {name: query[name] for name in of_store if name in query}
    present = {name: value for name, value in remote_ref.items() if value or name == "key"}
    return Reference(match["scheme"], provider.name, present, settings, tuple(options))
