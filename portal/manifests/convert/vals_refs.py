"""One vals reference, parsed and never resolved."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

from portal.manifests.canonical import Json
from portal.manifests.convert.drafts import shown
from portal.manifests.convert.properties import from_steps
from portal.manifests.loading.unrendered import UNEXPANDED, UNRENDERED
from portal.manifests.platform import Provider
from portal.manifests.problems import Violation

REFERENCE = re.compile(r"ref\+[a-z0-9]{1,40}://")

_WHOLE = re.compile(
    r"(?:secret)?ref\+(?P<scheme>[a-z0-9]+)://(?P<path>[^?#+\s]*+)"
    r"(?:\?(?P<query>[^#+\s]*+))?(?:#(?P<fragment>[^+\s]*+))?(?<![\",])\+?"
)
_AWS_SETTINGS = ("region", "role_arn", "profile")
_VAULT_SETTINGS = (
    *("address", "host", "proto", "namespace", "auth_method", "role_id", "username"),
    *("token_env", "token_file", "password_env", "password_file"),
)
# A scheme's provider, its parameters that describe the store, and those about the key.
_SCHEMES: dict[str, tuple[Provider, tuple[str, ...], tuple[str, ...]]] = {
    "awssecrets": ("aws-secrets-manager", _AWS_SETTINGS, ("version_stage", "version_id")),
    "awsssm": ("aws-parameter-store", _AWS_SETTINGS, ("version", "mode", "recursive")),
    "vault": ("vault", _VAULT_SETTINGS, ("version", "decode")),
}


@dataclass(frozen=True, slots=True)
class Reference:
    scheme: str
    provider: Provider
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
    provider, of_store, of_key = _SCHEMES[match["scheme"]]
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
    read = {"awssecrets": _secrets_manager, "awsssm": _parameter_store, "vault": _vault}
    remote_ref = read[match["scheme"]](unquote(match["path"]), steps, options)
    settings = {name: query[name] for name in of_store if name in query}
    present = {name: value for name, value in remote_ref.items() if value or name == "key"}
    return Reference(match["scheme"], provider, present, settings, tuple(options))


# Each of these takes the options that it uses out of `options`.
def _secrets_manager(path: str, steps: list[str], options: dict[str, str]) -> Json:
    version_id = options.pop("version_id", "")
    version = f"uuid/{version_id}" if version_id else options.pop("version_stage", "")
    return {"key": path, "property": from_steps(steps), "version": version}


def _parameter_store(path: str, steps: list[str], options: dict[str, str]) -> Json:
    key = "/" + path.removeprefix("/")
    if not steps or options.get("mode") == "singleparam":
        options.pop("mode", "")
        return {"key": key, "property": from_steps(steps), "version": options.pop("version", "")}
    if options.pop("recursive", "") != "true" and len(steps) > 1:
        raise Violation("invalid-value", "vals finds a deeper parameter only with recursive=true.")
    return {"key": "/".join([key.removesuffix("/"), *steps])}


def _vault(path: str, steps: list[str], options: dict[str, str]) -> Json:
    decoding = ""
    if not steps:
        path, _, last = path.rpartition("/")
        steps = [last]
        if options.get("decode") == "base64":
            decoding = options.pop("decode").capitalize()
    if not steps[0] or "/" not in path.strip("/"):
        raise Violation("invalid-value", "Expected a mount, a path and a field: MOUNT/PATH#/FIELD.")
    return {
        "key": path,
        "property": from_steps(steps),
        "version": options.pop("version", ""),
        "decodingStrategy": decoding,
    }
