"""Azure Key Vault."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from portal.documents.canonical import Json
from portal.documents.problems import Finding, Violation
from portal.providers.azure import policies
from portal.providers.base import CataloguePolicy, FormField, Policy, Provider, present
from portal.providers.importing import ImportRules, server_of
from portal.providers.keys import asks_for_metadata, reference_of

if TYPE_CHECKING:
    from portal.documents.places import Place
    from portal.documents.platform import Route
    from portal.documents.platform.managed import Identity
    from portal.policy.backend_policies import Scope
    from portal.policy.identities import Use
    from portal.policy.tenant_stores import TenantStore


class _Imports(ImportRules):
    eso_name = "azurekv"
    kes_types = ("azureKeyVault",)

    def store_address(self, settings: Json) -> Json:
        return {"server": server_of(settings.get("vaultUrl"))}

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        is_nameless = not (settings.get("serviceAccountRef") or settings.get("authSecretRef"))
        kind = settings.get("authType")
        return kind == "ManagedIdentity" or (kind == "WorkloadIdentity" and is_nameless)


class AzureKeyVault(Provider):
    name = "azure-key-vault"
    title = "Azure"
    imports = _Imports()

    key_pattern = r"(?:(?:secret|cert|key)/)?[-A-Za-z0-9]{1,127}"
    key_advice = "NAME, or secret/NAME, cert/NAME or key/NAME, in letters, digits and '-'"
    version_pattern, version_advice = r"[0-9a-fA-F]{32}", "the 32 hex digits of a version"
    separators = ("--",)
    has_spellings = find_ignores_path = True
    # That is a certificate without its key.
    whole_value_warning = "ESO ignores the property of a certificate, and delivers all of it."

    block, owns_block = "azure", True
    login_methods = ("ambient", "client-secret")
    connection_fields = (
        FormField("vaultUrl", "Key vault URL", "https://acme.vault.azure.net"),
        FormField("tenantId", "Entra tenant id"),
    )
    store_fields = (
        FormField(
            "oidcIssuers",
            "OIDC issuers",
            "cluster=https://...",
            widget="labels",
            in_overrides=False,
        ),
    )
    store_defaults = {"environmentType": "PublicCloud", "useAzureSDK": False}
    identity_fields = (
        FormField("serviceAccount", "Service account"),
        FormField("clientId", "Azure client id"),
    )

    failure_openings = (
        ("property-missing", r"property .* does not exist in key|tag .* does not exist$"),
        ("reference-invalid", r"unknown Azure Keyvault object Type"),
        # Azure answers 403 for a disabled secret, and says why only inside quotes.
        ("key-disabled", r'(?:keyvault\.|GET https:).*"code": ?"(?:Secret|Key)Disabled"'),
    )

    def key_below(self, prefix: str) -> str:
        if "/" in prefix:
            message = "Grant a prefix of the name, without secret/ before it."
            raise Violation("invalid-prefix", message)
        return super().key_below(prefix)

    def comparable(self, key: str) -> str:
        return key.rpartition("/")[2].lower()

    def ignores_property(self, entry: Json) -> bool:
        reference = reference_of(entry)
        is_of_certificate = bool(reference.get("property")) and reference["key"].startswith("cert/")
        return is_of_certificate and not asks_for_metadata(entry)

    def is_listed(self, key: str) -> bool:
        return not key.startswith("key/")  # A certificate is also a secret, and a key is not.

    def store_provider(self, store: TenantStore, place: Place) -> Json:
        assert store.route.azure is not None  # noqa: S101
        settings = present(
            vaultUrl=store.route.azure.vault_url,
            tenantId=store.route.azure.tenant_id,
            environmentType=store.route.azure.cloud,
            authType="WorkloadIdentity",
            serviceAccountRef={"name": store.identity.service_account},
        )
        return {"azurekv": settings}

    def account_annotations(self, store: TenantStore) -> Json:
        # Not the tenant's id: ESO refuses one that is given both here and in the store.
        return present(**{"azure.workload.identity/client-id": store.identity.client_id})

    def identity_findings(self, identity: Identity, field: str) -> Iterator[Finding]:
        if not identity.service_account:
            message = "Name the ServiceAccount. Without one, ESO reads as itself."
            yield f"{field}.serviceAccount", "required", message
        if not identity.client_id:
            yield f"{field}.clientId", "required", "Give the client id of the tenant's identity."

    def principal(self, store: TenantStore, use: Use) -> object:
        return store.identity.client_id

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        policies.write(scope, policy)

    def catalogue_policy(self, route: Route) -> CataloguePolicy:
        text = (
            f"{policies.vault_id(route.azure)}\n"
            'az role assignment create --assignee "$PORTAL_CLIENT_ID" --scope "$VAULT_ID" \\\n'
            "  --role 'Key Vault Reader'\n"
        )
        advice = "Run this for the workers' identity. Under access policies, give it only list."
        return CataloguePolicy("shell", advice, text)
