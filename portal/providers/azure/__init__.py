"""Azure Key Vault."""

from __future__ import annotations

from portal.documents.canonical import Json
from portal.documents.certificates import CaData as CaData
from portal.documents.fields import Trimmed as Trimmed
from portal.documents.fields import Url as Url
from portal.documents.fields import matching as matching
from portal.documents.places import FIND_SUFFIX as FIND_SUFFIX
from portal.documents.problems import Finding as Finding
from portal.documents.problems import Violation
from portal.providers.base import CataloguePolicy as CataloguePolicy
from portal.providers.base import FormField as FormField
from portal.providers.base import Mount as Mount
from portal.providers.base import Policy as Policy
from portal.providers.base import PolicyFile as PolicyFile
from portal.providers.base import Provider
from portal.providers.base import ServiceConnection as ServiceConnection
from portal.providers.base import present as present
from portal.providers.importing import NOT_SHOWN as NOT_SHOWN
from portal.providers.importing import ImportRules
from portal.providers.importing import plain_url as plain_url
from portal.providers.importing import server_of as server_of
from portal.providers.keys import PATH as PATH
from portal.providers.keys import PATH_ADVICE as PATH_ADVICE
from portal.providers.keys import SEGMENT as SEGMENT
from portal.providers.keys import asks_for_metadata, reference_of


class _Imports(ImportRules):
    eso_name = "azurekv"
    kes_types = ("azureKeyVault",)

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        return settings.get("authType") == "ManagedIdentity"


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
