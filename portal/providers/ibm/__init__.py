"""IBM Cloud Secrets Manager."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from portal.documents.canonical import Json
from portal.documents.places import FIND_SUFFIX
from portal.documents.problems import Finding, Violation
from portal.providers.base import CataloguePolicy, FormField, Policy, Provider, present
from portal.providers.ibm import policies
from portal.providers.ibm.importing import IbmImports
from portal.providers.keys import SEGMENT, asks_for_metadata, reference_of

if TYPE_CHECKING:
    from portal.documents.places import Place
    from portal.documents.platform import Route
    from portal.documents.platform.managed import Identity
    from portal.policy.backend_policies import Scope
    from portal.policy.identities import Use
    from portal.policy.tenant_stores import TenantStore

# Where an operator profile puts the token. ESO's own default is a file named vault-token.
_TOKEN_LOCATION = "/var/run/secrets/tokens/sa-token"

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# Go's UUID parser also takes bare hex, and any one character on each side for the braces.
_ANY_UUID = rf"(?:{_UUID}|.{_UUID}.|[0-9a-fA-F]{{32}})"
_HAS_ONE_VALUE = ("arbitrary", "iam_credentials", "service_credentials")
_EXTRACTS_A_PROPERTY = ("kv", "custom_credentials")
_NEEDS_PROPERTY = ("username_password", "imported_cert", "public_cert", "private_cert")
_TYPE = f"(?:{'|'.join([*_HAS_ONE_VALUE, *_EXTRACTS_A_PROPERTY, *_NEEDS_PROPERTY])})"
_ID = re.compile(rf"(?:{_TYPE}/)?{_UUID}")


class IbmSecretsManager(Provider):
    name = "ibm-secrets-manager"
    title = "IBM Cloud"
    imports = IbmImports()

    key_pattern = rf"{SEGMENT}/{_TYPE}/(?!{_ANY_UUID}$){SEGMENT}|{_ID.pattern}"
    key_advice = "GROUP/TYPE/NAME, where the name is no id; an id needs a grant of its own"
    version_pattern = r"(?!)"
    version_advice = "none: ESO ignores the version for IBM Secrets Manager"
    has_spellings = has_ids = True

    block = "ibm"
    login_methods = ("api-key",)
    connection_fields = (
        FormField("serviceUrl", "IBM service URL"),
        FormField("iamEndpoint", "IAM endpoint for the catalogue", in_overrides=False),
    )
    store_fields = (
        FormField("iamEndpoint", "IBM IAM endpoint for clusters", in_overrides=False),
        FormField(
            "tokenLocation", "IBM profile's token", blank=_TOKEN_LOCATION, in_overrides=False
        ),
    )
    identity_fields = (
        FormField("apiKeySecret.name", "API key's Secret"),
        FormField("trustedProfile", "Or trusted profile"),
    )

    failure_openings = (("reference-invalid", r"unknown secret type"),)
    failure_phrases = (
        ("key-missing", r"failed to find a secret for"),
        ("reference-invalid", r"property required for|no property provided|group name is missing"),
    )

    def key_below(self, prefix: str) -> str:
        return prefix + ("kv/name" if prefix.count("/") == 1 else "name")

    def found_below(self, path: str) -> str:
        raise Violation("invalid-value", "ESO has no find for IBM Secrets Manager. Name each key.")

    def reaches(self, reference: str, key: str) -> bool:
        return not reference.endswith(FIND_SUFFIX) and super().reaches(reference, key)

    def is_opaque_id(self, key: str) -> bool:
        return bool(_ID.fullmatch(key))

    def identity(self, key: str) -> str:
        return key.rpartition("/")[2].lower() if self.is_opaque_id(key) else key

    def needs_property(self, key: str) -> bool:
        return _type_of(key) in _NEEDS_PROPERTY

    def ignores_property(self, entry: Json) -> bool:
        if not (reference := reference_of(entry)).get("property"):
            return False
        if entry.get("extract"):
            return _type_of(reference["key"]) not in _EXTRACTS_A_PROPERTY
        return _type_of(reference["key"]) in _HAS_ONE_VALUE

    def ignores_metadata_policy(self, entry: Json) -> bool:
        return asks_for_metadata(entry)

    def store_provider(self, store: TenantStore, place: Place) -> Json:
        assert store.route.ibm is not None  # noqa: S101
        endpoint = present(iamEndpoint=store.managed.iam_endpoint)
        if secret := store.identity.api_key_secret:
            reference = {"name": secret.name, "key": secret.key}
            auth = {"secretRef": {"secretApiKeySecretRef": reference} | endpoint}
        else:
            location = store.managed.token_location or _TOKEN_LOCATION
            profile = {"profile": store.identity.trusted_profile, "tokenLocation": location}
            auth = {"containerAuth": profile | endpoint}
        return {"ibm": {"serviceUrl": store.route.ibm.service_url, "auth": auth}}

    def former_store_provider(self, store: TenantStore, place: Place) -> Json | None:
        if store.managed.token_location or not store.identity.trusted_profile:
            return None
        former = self.store_provider(store, place)
        del former["ibm"]["auth"]["containerAuth"]["tokenLocation"]
        return former

    def identity_findings(self, identity: Identity, field: str) -> Iterator[Finding]:
        if bool(identity.trusted_profile) == bool(identity.api_key_secret):
            yield field, "invalid-value", "Set exactly one of trustedProfile and apiKeySecret."

    def principal(self, store: TenantStore, use: Use) -> object:
        return store.identity.trusted_profile

    def store_cautions(self, store: TenantStore, backend: str) -> Iterator[tuple[str, str]]:
        if not store.controller_class:
            yield (
                "shared-operator",
                "ESO keeps one IBM client for all its stores. Where identities must not mix, give "
                f"the grant of {backend} a controllerClass with an operator of its own.",
            )

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        policies.write(scope, policy)

    def catalogue_policy(self, route: Route) -> CataloguePolicy:
        roles = [{"role_id": "crn:v1:bluemix:public:iam::::serviceRole:Reader"}]
        advice = (
            "Give the API key's service ID the service role Reader on the instance. "
            "SecretsReader, Writer and Manager would read values."
        )
        return CataloguePolicy("ibm-roles", advice, json.dumps({"roles": roles}, indent=2))


def _type_of(key: str) -> str:
    """Read `[GROUP/]TYPE/NAME`. A bare id is an arbitrary secret."""
    return key.split("/")[-2] if "/" in key else "arbitrary"
