"""GCP Secret Manager."""

from __future__ import annotations

from portal.documents.canonical import Json
from portal.documents.certificates import CaData as CaData
from portal.documents.fields import Trimmed as Trimmed
from portal.documents.fields import Url as Url
from portal.documents.fields import matching as matching
from portal.documents.places import FIND_SUFFIX as FIND_SUFFIX
from portal.documents.problems import Finding as Finding
from portal.documents.problems import Violation as Violation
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
from portal.providers.keys import asks_for_metadata as asks_for_metadata
from portal.providers.keys import reference_of as reference_of


class _Imports(ImportRules):
    eso_name = "gcpsm"
    kes_types, kes_version_fields = ("gcpSecretsManager",), {"version": ""}

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        return not auth


class GcpSecretManager(Provider):
    name = "gcp-secret-manager"
    title = "GCP"
    imports = _Imports()

    key_pattern = r"[-A-Za-z0-9_]{1,255}"
    key_advice = "the secret's id: letters, digits, '-' and '_'"
    version_pattern, version_advice = r"[-A-Za-z0-9_]{1,63}", "a version number or an alias"
    separators = ("_", "--")
    find_name_hides_tags = True

    failure_openings = (
        ("reference-invalid", r"invalid property .*: metadata property should start"),
    )
    failure_phrases = (
        ("throttled", r"code = ResourceExhausted"),
        ("access-denied", r"code = (?:PermissionDenied|Unauthenticated)"),
        ("key-missing", r"code = NotFound"),
        ("key-disabled", r"is in (?:DISABLED|DESTROYED) state"),
        ("reference-invalid", r"code = InvalidArgument"),
        ("backend-unreachable", r"code = (?:Unavailable|DeadlineExceeded|Internal)"),
    )
