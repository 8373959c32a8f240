"""A tenant's identity in one place, as a SecretStore and what that needs in its namespace."""

from dataclasses import dataclass

from portal.manifests.api_groups import ESO_GROUP
from portal.manifests.canonical import Json
from portal.manifests.grants import grants_in, identity_in
from portal.manifests.keys import Place
from portal.manifests.platform import Route, TenantSpec, VaultConnection
from portal.manifests.platform.managed import Identity, ManagedStore
from portal.manifests.platform.services import AwsConnection, IbmConnection

IRSA_ANNOTATION = "eks.amazonaws.com/role-arn"

_AWS_SERVICES = {"aws-secrets-manager": "SecretsManager", "aws-parameter-store": "ParameterStore"}
_AWS_PARTITIONS = {"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc"}


def controller_class(tenant: TenantSpec, backend: str, route: Route, environment: str) -> str:
    """Return the class of a managed store: the grant's, else the backend's, else none."""
    if route.managed is None:
        return ""
    granted = (grant.controller_class for grant in grants_in(tenant, backend, environment))
    return next(filter(None, granted), route.managed.controller_class) or ""


def aws_partition(aws: AwsConnection) -> str:
    return next((p for start, p in _AWS_PARTITIONS.items() if aws.region.startswith(start)), "aws")


def role_arn(aws: AwsConnection, role: str) -> str:
    """A role that is given by name is in the backend's own account."""
    if role.startswith("arn:"):
        return role
    return f"arn:{aws_partition(aws)}:iam::{aws.account}:role/{role}"


def auth_mount(managed: ManagedStore, place: Place) -> str:
    return place.expand(managed.auth_mount or "kubernetes")


@dataclass(frozen=True, slots=True)
class TenantStore:
    """What all of a tenant's stores for one backend in one environment have in common."""

    route: Route
    managed: ManagedStore
    identity: Identity
    controller_class: str

    @classmethod
    def of(
        cls, tenant: TenantSpec, backend: str, route: Route, environment: str
    ) -> "TenantStore | None":
        """Return None unless the store is managed and the tenant has an identity."""
        identity = identity_in(tenant, backend, environment)
        if route.managed is None or identity is None:
            return None
        controller = controller_class(tenant, backend, route, environment)
        return cls(route, route.managed, identity, controller)

    @property
    def is_the_operator(self) -> bool:
        """Tell whether the backend sees the operator's own token or role, whatever the store."""
        return not (self.identity.service_account or self.identity.api_key_secret)

    def spec(self, place: Place) -> Json:
        route, provider = self.route, {}
        if route.vault:
            provider["vault"] = self._vault(route.vault, place)
        elif route.aws and route.provider in _AWS_SERVICES:
            provider["aws"] = self._aws(route.aws)
        elif route.ibm:
            provider["ibm"] = self._ibm(route.ibm)
        return _present(controller=self.controller_class, provider=provider)

    def manifest(self, place: Place, version: str = "v1") -> Json:
        return {
            "apiVersion": f"{ESO_GROUP}/{version}",
            "kind": "SecretStore",
            "metadata": {"name": self.route.store.name, "namespace": place.namespace},
            "spec": self.spec(place),
        }

    def prerequisite(self, namespace: str) -> Json | None:
        """Return the object that the store needs beside it, which the portal never creates."""
        identity, aws = self.identity, self.route.aws
        if secret := identity.api_key_secret:
            return {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": secret.name, "namespace": namespace},
                "stringData": {secret.key: "API_KEY"},
            }
        if not identity.service_account:
            return None
        metadata: Json = {"name": identity.service_account, "namespace": namespace}
        if aws and identity.role and self.route.provider in _AWS_SERVICES:
            metadata["annotations"] = {IRSA_ANNOTATION: role_arn(aws, identity.role)}
        return {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": metadata,
            "automountServiceAccountToken": False,
        }

    def _vault(self, vault: VaultConnection, place: Place) -> Json:
        account, audience = self.identity.service_account, self.managed.audience
        log_in = _present(
            mountPath=auth_mount(self.managed, place),
            role=self.identity.role,
            serviceAccountRef=account and _present(name=account, audiences=audience and [audience]),
        )
        return _present(
            server=vault.server,
            path=vault.mount,
            version=vault.version or "v2",
            namespace=vault.namespace,
            caBundle=vault.ca_data,
            auth={"kubernetes": log_in},
        )

    def _aws(self, aws: AwsConnection) -> Json:
        identity = self.identity
        service = {"service": _AWS_SERVICES[self.route.provider], "region": aws.region}
        if identity.service_account:
            # ESO takes the role from the account's annotation.
            account = {"serviceAccountRef": {"name": identity.service_account}}
            return service | {"auth": {"jwt": account}}
        role = identity.role and role_arn(aws, identity.role)
        return service | _present(role=role, externalID=identity.external_id)

    def _ibm(self, ibm: IbmConnection) -> Json:
        endpoint = _present(iamEndpoint=self.managed.iam_endpoint)
        if secret := self.identity.api_key_secret:
            reference = {"name": secret.name, "key": secret.key}
            auth = {"secretRef": {"secretApiKeySecretRef": reference} | endpoint}
        else:
            auth = {"containerAuth": {"profile": self.identity.trusted_profile} | endpoint}
        return {"serviceUrl": ibm.service_url, "auth": auth}


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
