"""AWS Secrets Manager and Parameter Store."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from portal.documents.canonical import Json
from portal.documents.problems import Finding, Violation
from portal.providers.aws import policies
from portal.providers.aws.arns import PARAMETER_ARN, SECRET_ARN, SECRET_NAME, ArnGrammar, is_arn
from portal.providers.aws.connection import IAM_ROLE_ARN, role_arn
from portal.providers.aws.importing import ParameterStoreImports, SecretsManagerImports
from portal.providers.base import CataloguePolicy, FormField, Policy, Provider, present
from portal.providers.keys import PATH, PATH_ADVICE, SEGMENT, Location

if TYPE_CHECKING:
    from portal.documents.places import Place
    from portal.documents.platform import Route
    from portal.documents.platform.managed import Identity
    from portal.policy.backend_policies import Scope
    from portal.policy.identities import Use
    from portal.policy.tenant_stores import TenantStore

IRSA_ANNOTATION = "eks.amazonaws.com/role-arn"

# AWS answers 400 to nearly everything, and then gives a code.
_CODE = r"(?:^|api error |RequestID: \S* )"


class _Aws(ArnGrammar, Provider):
    title = "AWS"
    service: str  # As ESO names it.
    list_action: str

    block = "aws"
    login_methods = ("ambient", "assume-role")
    connection_fields = (
        FormField("account", "AWS account", blank="12 digits"),
        FormField("region", "Region", "eu-west-1"),
    )
    store_fields = (
        FormField("operatorRole", "Operator's IAM role", "arn:aws:iam::...", in_overrides=False),
        FormField(
            "oidcIssuers",
            "OIDC issuers",
            "cluster=https://...",
            widget="labels",
            in_overrides=False,
        ),
    )
    has_registry = True
    store_defaults = {"sessionTagsPolicy": "None"}
    identity_fields = (
        FormField("role", "Store's role", blank="If managed"),
        FormField("serviceAccount", "Service account"),
        FormField("externalId", "External id"),
    )

    failure_phrases = (
        ("store-misconfigured", r"no EC2 IMDS role found"),
        ("throttled", _CODE + r"(?:Throttling|TooManyRequests|RequestLimitExceeded)"),
        ("access-denied", _CODE + r"(?:AccessDenied|UnrecognizedClient|ExpiredToken)"),
        ("access-denied", _CODE + r"(?:InvalidSignature|InvalidIdentityToken|Decryption)"),
        ("key-missing", _CODE + r"(?:ResourceNotFound|Parameter(?:Version)?NotFound)"),
        ("key-disabled", r"marked (?:for deletion|deleted)"),
        ("reference-invalid", _CODE + r"ValidationException"),
    )

    def check_find_path(self, path: str) -> None:
        if is_arn(path):
            raise Violation("invalid-key", "A find takes the start of names, and no ARN.")
        self.check_key(f"{path.removesuffix('/')}/name")

    def store_provider(self, store: TenantStore, place: Place) -> Json:
        assert store.route.aws is not None  # noqa: S101
        identity = store.identity
        service = {"service": self.service, "region": store.route.aws.region}
        if identity.service_account:
            # ESO takes the role from the account's annotation.
            account = {"serviceAccountRef": {"name": identity.service_account}}
            return {"aws": service | {"auth": {"jwt": account}}}
        return {"aws": service | present(role=_role_of(store), externalID=identity.external_id)}

    def account_annotations(self, store: TenantStore) -> Json:
        return present(**{IRSA_ANNOTATION: _role_of(store)})

    def registry_token(self, route: Route, identity: Identity, settings: Json) -> Json:
        if route.aws is None or not identity.role or identity.external_id:
            raise Violation(
                "no-identity",
                "An ECR token needs a backend with an aws block, and a role that takes no external "
                "id, which ESO's generator cannot send. Ask a platform admin.",
            )
        region = "us-east-1" if settings.get("scope") == "public" else route.aws.region
        spec = {"region": region} | settings
        if identity.service_account:
            account = {"serviceAccountRef": {"name": identity.service_account}}
            return spec | {"auth": {"jwt": account}}
        return spec | {"role": role_arn(route.aws, identity.role)}

    def identity_findings(self, identity: Identity, field: str) -> Iterator[Finding]:
        if not identity.role:
            yield f"{field}.role", "required", "Name the role that the tenant's stores take."
        elif not re.fullmatch(rf"[-\w+=,.@]{{1,64}}|{IAM_ROLE_ARN}", identity.role):
            yield f"{field}.role", "invalid-value", "Give the IAM role's name, or its whole ARN."
        elif identity.external_id and identity.service_account:
            message = "An external id is for an assumed role. Remove it, or the service account."
            yield f"{field}.externalId", "not-applicable", message

    def principal(self, store: TenantStore, use: Use) -> object:
        return _role_of(store)

    def store_cautions(self, store: TenantStore, backend: str) -> Iterator[tuple[str, str]]:
        if store.managed.operator_role and _role_of(store) == store.managed.operator_role:
            yield (
                "operator-identity",
                f"The role for {backend} is the operator's own, which any store can use. "
                "Give the tenant another.",
            )

    def catalogue_policy(self, route: Route) -> CataloguePolicy:
        statement: Json = {"Effect": "Allow", "Action": self.list_action, "Resource": "*"}
        if route.aws:
            statement["Condition"] = {"StringEquals": {"aws:RequestedRegion": route.aws.region}}
        text = json.dumps({"Version": "2012-10-17", "Statement": [statement]}, indent=2)
        advice = "Attach this to the portal's role. AWS cannot limit this action to a prefix."
        return CataloguePolicy("iam-json", advice, text)


def _role_of(store: TenantStore) -> str | None:
    aws, role = store.route.aws, store.identity.role
    return role_arn(aws, role) if aws and role else None


class AwsSecretsManager(_Aws):
    name = "aws-secrets-manager"
    service, list_action = "SecretsManager", "secretsmanager:ListSecrets"
    imports = SecretsManagerImports()

    key_pattern = rf"/?{SECRET_NAME}|{SECRET_ARN}"
    key_advice = f"the secret's ARN, or its name, which may hold a '!': {PATH_ADVICE}"
    version_pattern = r"(?:uuid/)?[-A-Za-z0-9_]{1,64}"
    version_advice = "a stage such as AWSCURRENT, or uuid/ and a version id"

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        policies.write_statements(scope, policy, policies.for_secrets)


class AwsParameterStore(_Aws):
    name = "aws-parameter-store"
    service, list_action = "ParameterStore", "ssm:DescribeParameters"
    imports = ParameterStoreImports()

    key_pattern = rf"(?!/?(?i:aws)/)(?:/{PATH}|{SEGMENT})|{PARAMETER_ARN}"
    key_advice = f"the parameter's ARN, or its name with the first /, outside /aws/: {PATH_ADVICE}"
    version_pattern, version_advice = r"[-A-Za-z0-9_.]{1,100}", "a version number or a label"
    has_spellings = has_folders = find_name_hides_tags = True

    def locations(self, key: str, key_space: str, *, is_start: bool = False) -> Iterator[Location]:
        yield from super().locations(key, key_space, is_start=is_start)
        if is_start and (flat := key.removeprefix("/")) and "/" not in flat:
            yield Location(key_space, flat if flat != key else f"/{flat}", is_start)

    def identity(self, key: str) -> str:
        return key.removeprefix("/") if key.count("/") == 1 else key

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        policies.write_statements(scope, policy, policies.for_parameters)
