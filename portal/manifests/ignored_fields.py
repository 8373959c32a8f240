"""Fields that read like a limit on what is fetched, and that ESO ignores for some providers.

An entry is one item of an ExternalSecret's `data` or `dataFrom`.
"""

from portal.manifests.canonical import Json
from portal.manifests.keys import FIND_IGNORES_PATH
from portal.manifests.platform import Provider

_NAME_HIDES_TAGS = ("vault", "aws-parameter-store", "gcp-secret-manager", "other")
_IBM_HAS_ONE_VALUE = ("arbitrary", "iam_credentials", "service_credentials")
_IBM_EXTRACTS_A_PROPERTY = ("kv", "custom_credentials")


def ignores_find_path(provider: Provider, entry: Json) -> bool:
    """Tell whether the entry is a find that searches the whole store."""
    return bool(entry.get("find")) and provider in FIND_IGNORES_PATH


def ignores_find_tags(provider: Provider, entry: Json) -> bool:
    """Tell whether the entry is a find whose name alone decides, although it has tags."""
    find = entry.get("find") or {}
    return bool(find.get("name") and find.get("tags")) and provider in _NAME_HIDES_TAGS


def ignores_property(provider: Provider, entry: Json) -> bool:
    """Tell whether the entry names a property, and gets the whole secret."""
    reference = _reference(entry)
    if not reference.get("property"):
        return False
    if provider == "azure-key-vault":
        return reference["key"].startswith("cert/") and not _asks_for_metadata(entry)
    if provider != "ibm-secrets-manager":
        return False
    secret_type = ibm_secret_type(reference["key"])
    if entry.get("extract"):
        return secret_type not in _IBM_EXTRACTS_A_PROPERTY
    return secret_type in _IBM_HAS_ONE_VALUE


def ignores_metadata_policy(provider: Provider, entry: Json) -> bool:
    """Tell whether the entry asks for metadata, and gets the value instead or as well."""
    return provider == "ibm-secrets-manager" and _asks_for_metadata(entry)


def ibm_secret_type(key: str) -> str:
    """Read `[GROUP/]TYPE/NAME`. A bare id is an arbitrary secret."""
    return key.split("/")[-2] if "/" in key else "arbitrary"


def _reference(entry: Json) -> Json:
    return entry.get("remoteRef") or entry.get("extract") or {}


def _asks_for_metadata(entry: Json) -> bool:
    return _reference(entry).get("metadataPolicy") == "Fetch"
