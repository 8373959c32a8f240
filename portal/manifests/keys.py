"""Each provider's spelling of a key. Anything that could resolve elsewhere is refused."""

import re
from dataclasses import dataclass

from portal.manifests.platform import Provider, Route
from portal.manifests.problems import Violation

WHOLE_STORE = "*"
VARIABLES = ("${environment}", "${cluster}", "${namespace}")
# Azure's provider never reads the path, and of an unknown provider nothing better is known.
FIND_IGNORES_PATH = ("azure-key-vault", "other")

_SEGMENT = r"(?!\.+(?:/|$))[-A-Za-z0-9_.+=@]+"
_PATH = rf"{_SEGMENT}(?:/{_SEGMENT})*"
_PATH_ADVICE = "segments of letters, digits and - _ . + = @, with no empty, '.' or '..' segment"
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# Go's UUID parser also takes bare hex, and any one character on each side for the braces.
_ANY_UUID = rf"(?:{_UUID}|.{_UUID}.|[0-9a-fA-F]{{32}})"
_IBM_NEEDS_PROPERTY = ("username_password", "imported_cert", "public_cert", "private_cert")
_IBM_TYPE = "(?:arbitrary|iam_credentials|service_credentials|kv|custom_credentials|{})".format(
    "|".join(_IBM_NEEDS_PROPERTY)
)
_IBM_ID = re.compile(rf"(?:{_IBM_TYPE}/)?{_UUID}")


@dataclass(frozen=True)
class KeyRules:
    key: str
    advice: str
    version: str
    version_advice: str
    # What ends a prefix, so that `team-a` never covers `team-ab`.
    separators: tuple[str, ...] = ("/",)


RULES: dict[Provider, KeyRules] = {
    "vault": KeyRules(
        _PATH,
        f"the path below the mount, with no leading slash: {_PATH_ADVICE}",
        r"[0-9]{1,9}",
        "a version number",
    ),
    "aws-secrets-manager": KeyRules(
        f"/?{_PATH}",
        f"the secret's name, not its ARN: {_PATH_ADVICE}",
        r"(?:uuid/)?[-A-Za-z0-9_]{1,64}",
        "a stage such as AWSCURRENT, or uuid/ and a version id",
    ),
    "aws-parameter-store": KeyRules(
        rf"(?!/?(?i:aws)/)(?:/{_PATH}|{_SEGMENT})",
        f"the parameter's name with its leading slash, outside /aws/: {_PATH_ADVICE}",
        r"[-A-Za-z0-9_.]{1,100}",
        "a version number or a label",
    ),
    "ibm-secrets-manager": KeyRules(
        rf"{_SEGMENT}/{_IBM_TYPE}/(?!{_ANY_UUID}$){_SEGMENT}|{_IBM_ID.pattern}",
        "GROUP/TYPE/NAME, where the name is no id; an id needs a grant of its own",
        r"(?!)",
        "none: ESO ignores the version for IBM Secrets Manager",
    ),
    "gcp-secret-manager": KeyRules(
        r"[-A-Za-z0-9_]{1,255}",
        "the secret's id: letters, digits, '-' and '_'",
        r"[-A-Za-z0-9_]{1,63}",
        "a version number or an alias",
        separators=("_", "--"),
    ),
    "azure-key-vault": KeyRules(
        r"(?:(?:secret|cert|key)/)?[-A-Za-z0-9]{1,127}",
        "NAME, or secret/NAME, cert/NAME or key/NAME, in letters, digits and '-'",
        r"[0-9a-fA-F]{32}",
        "the 32 hex digits of a version",
        separators=("--",),
    ),
    "other": KeyRules(
        f"/?{_PATH}",
        _PATH_ADVICE,
        r"(?!\.+$)[-A-Za-z0-9_.]{1,100}",
        "letters, digits, '-', '_' and '.'",
    ),
}


@dataclass(frozen=True, slots=True)
class Place:
    """One namespace of one cluster."""

    environment: str
    cluster: str
    namespace: str

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        return (
            text.replace("${environment}", self.environment)
            .replace("${cluster}", self.cluster)
            .replace("${namespace}", self.namespace)
        )


_SOMEWHERE = Place("environment", "cluster", "namespace")


def check_key(provider: Provider, key: str) -> None:
    """Check a key whose variables have been expanded."""
    if "${" in key:
        raise Violation("unknown-variable", f"A key can use only {', '.join(VARIABLES)}.")
    if not re.fullmatch(RULES[provider].key, key):
        raise Violation("invalid-key", f"A key of this backend is {RULES[provider].advice}.")


def check_granted_key(provider: Provider, key: str) -> None:
    check_key(provider, _SOMEWHERE.expand(key))


def check_find_path(provider: Provider, path: str) -> None:
    folder = path.removesuffix("/")
    if provider == "aws-parameter-store":
        check_key(provider, f"{folder}/name")
    else:
        check_key("other", folder)


def found_below(provider: Provider, path: str) -> str:
    """Return what every key that a find matches starts with."""
    if provider == "ibm-secrets-manager":
        raise Violation("invalid-value", "ESO has no find for IBM Secrets Manager. Name each key.")
    if provider in FIND_IGNORES_PATH:
        return ""
    # Secrets Manager has no folders: there the path `team` also matches `team-b/db`.
    has_folders = provider in ("vault", "aws-parameter-store")
    return f"{path.removesuffix('/')}/" if has_folders else path


def check_version(provider: Provider, version: str) -> None:
    rules = RULES[provider]
    if not re.fullmatch(rules.version, version):
        raise Violation("invalid-version", f"A version here is {rules.version_advice}.")


def check_prefix(provider: Provider, prefix: str) -> None:
    if prefix == WHOLE_STORE:
        return
    separators = RULES[provider].separators
    if not prefix.endswith(separators):
        endings = " or ".join(f"'{separator}'" for separator in separators)
        raise Violation(
            "invalid-prefix",
            f"End a prefix with {endings}. Grant one secret under keys, or the whole store as '*'.",
        )
    if provider == "azure-key-vault" and "/" in prefix:
        raise Violation("invalid-prefix", "Grant a prefix of the name, without secret/ before it.")
    names_ibm_group = provider == "ibm-secrets-manager" and prefix.count("/") == 1
    check_granted_key(provider, prefix + ("kv/name" if names_ibm_group else "name"))


def needs_property(provider: Provider, key: str) -> bool:
    return provider == "ibm-secrets-manager" and any(
        part in _IBM_NEEDS_PROPERTY for part in key.split("/")[-2:-1]
    )


def comparable(provider: Provider, key: str) -> str:
    """Return the part of a key or prefix that picks the secret, as the provider compares it."""
    return key.rpartition("/")[2].lower() if provider == "azure-key-vault" else key


def is_opaque_id(provider: Provider, key: str) -> bool:
    """An IBM id is fetched whatever its group, so no prefix can vouch for it."""
    return provider == "ibm-secrets-manager" and bool(_IBM_ID.fullmatch(key))


def remote_key(route: Route, key: str, *, reads_metadata: bool = False) -> str:
    """Spell a key so that ESO can read it in only one way."""
    # For metadata, ESO strips nothing: it puts MOUNT/metadata/ before whatever it is given.
    if route.vault is None or reads_metadata:
        return key
    infix = "" if route.vault.version == "v1" else "data/"
    return f"{route.vault.mount}/{infix}{key}"
