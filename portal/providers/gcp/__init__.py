"""GCP Secret Manager."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from portal.documents.canonical import Json
from portal.documents.places import Place
from portal.documents.problems import Finding
from portal.providers.base import CataloguePolicy, FormField, Policy, Provider
from portal.providers.gcp import policies
from portal.providers.importing import ImportRules

if TYPE_CHECKING:
    from portal.convert.drafts import Draft
    from portal.convert.stores import StoreFacts
    from portal.convert.target import Target
    from portal.documents.platform import Route
    from portal.documents.platform.managed import Identity
    from portal.policy.backend_policies import Scope
    from portal.policy.identities import Use
    from portal.policy.tenant_stores import TenantStore


class _Imports(ImportRules):
    eso_name = "gcpsm"
    kes_types, kes_version_fields = ("gcpSecretsManager",), {"version": ""}

    def store_address(self, settings: Json) -> Json:
        address = {"project": settings.get("projectID"), "location": settings.get("location")}
        falls_back = settings.get("secretVersionSelectionPolicy") == "LatestOrFetch"
        return address | ({"versionPolicy": "LatestOrFetch"} if falls_back else {})

    def resolve_eso_keys(
        self, draft: Draft, store: StoreFacts, target: Target, *, is_own: bool
    ) -> None:
        if not is_own and store.settings.get("location") and not target.address:
            message = "This store reads regional secrets. The backend's needs the same location."
            draft.note("spec.secretStoreRef", "store-setting", message)
        if not is_own and "versionPolicy" in store.settings:
            message = (
                "Under LatestOrFetch this store reads an older version while the latest is "
                "disabled. Unless the backend's store has that too, the mapping fails then."
            )
            draft.note("spec.secretStoreRef", "store-setting", message)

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

    block, owns_block = "gcp", True
    login_methods = ("ambient",)
    connection_fields = (
        FormField("project", "GCP project", "acme-prod"),
        FormField("projectNumber", "Project number", "123456789012"),
    )
    store_fields = (
        FormField("workloadIdentityProvider", "GCP identity provider", blank="GKE's own"),
    )
    store_defaults = {"secretVersionSelectionPolicy": "LatestOrFail"}
    identity_fields = (FormField("serviceAccount", "Service account"),)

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

    def store_provider(self, store: TenantStore, place: Place) -> Json:
        assert store.route.gcp is not None  # noqa: S101
        account: Json = {"name": store.identity.service_account}
        auth: Json = {"workloadIdentity": {"serviceAccountRef": account}}
        if provider := store.managed.workload_identity_provider:
            # ESO asks for the account's token with the reference's audiences, and no others.
            audience = f"//iam.googleapis.com/{place.expand(provider)}"
            reference = account | {"audiences": [audience]}
            auth = {
                "workloadIdentityFederation": {"audience": audience, "serviceAccountRef": reference}
            }
        return {"gcpsm": {"projectID": store.route.gcp.project, "auth": auth}}

    def identity_findings(self, identity: Identity, field: str) -> Iterator[Finding]:
        if not identity.service_account:
            message = "Name the ServiceAccount. Without one, ESO reads as itself."
            yield f"{field}.serviceAccount", "required", message

    def principal(self, store: TenantStore, use: Use) -> object:
        """A principal names its pool, namespace and account, and never its cluster."""
        place = Place(use.environment, f"${use.environment}", "")
        pool = place.expand(store.managed.workload_identity_provider or "").split("/providers/")[0]
        return pool or store.route.key_space, use.tenant, store.identity.service_account

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        policies.write(scope, policy)

    def catalogue_policy(self, route: Route) -> CataloguePolicy:
        project = route.gcp.project if route.gcp else "PROJECT"
        text = (
            f"gcloud iam roles create secretPortalCatalogue --project={project} \\\n"
            "  --permissions=secretmanager.secrets.list,secretmanager.versions.list\n"
            f'gcloud projects add-iam-policy-binding {project} --member="$PORTAL_MEMBER" \\\n'
            f"  --role=projects/{project}/roles/secretPortalCatalogue --condition=None\n"
        )
        advice = "Run this for the workers' principal. Only versions.access would read a value."
        return CataloguePolicy("shell", advice, text)
