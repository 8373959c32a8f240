"""What the sandbox can do with any cluster that it has an admin's access to."""

import base64
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.operators.cluster_roles import Roles
from portal.processes import Child, Children, wait_until
from syncapp.sandbox import crds, kubeconfig, operators, portal_identity
from syncapp.sandbox.api import AdminApi, ApiError, path_of, resource_path, served_eso_version
from syncapp.sandbox.errors import SandboxError
from syncapp.sandbox.vault import Vault

SANDBOX_LABEL = "secret-portal/sandbox"


class Cluster:
    """Set-up and inspection. None of it changes an object that the sandbox did not make."""

    portal_token: str
    """A token for the identity in `portal_identity`."""

    eso_api_version: str
    """The preferred one, such as `external-secrets.io/v1`."""

    eso_release: str | None = None
    """The release whose CRDs the sandbox installed, if it did."""

    has_own_eso = False
    """The cluster came with ESO's CRDs, so the sandbox installed none and runs no operator."""

    _portal_roles = portal_identity.ROLES

    def __init__(
        self,
        name: str,
        directory: Path,
        context: kubeconfig.Context,
        connection: kubeconfig.Connection,
        vault: Callable[[], Vault],
    ) -> None:
        self.name = name
        self.directory = directory
        self.context = context
        self.server = connection.server
        self.ca_pem = connection.ca_pem
        self.api = connection.api
        self.kubeconfig = kubeconfig.write(directory / "kubeconfig", {name: context})
        self._vault = vault
        self._children = Children()
        self._operator: Child | None = None

    @property
    def ca_data(self) -> str:
        return base64.b64encode(self.ca_pem.encode()).decode()

    def first_exited(self) -> Child | None:
        return self._children.first_exited()

    def stop(self) -> None:
        """End this cluster's processes for good."""
        self._children.stop()
        self.api.close()

    def external_secret_path(self, namespace: str | None = None, name: str | None = None) -> str:
        return resource_path(self.eso_api_version, "ExternalSecret", namespace, name)

    def external_secret(self, namespace: str, name: str) -> Json | None:
        return self.api.get(self.external_secret_path(namespace, name))

    def secret(self, namespace: str, name: str) -> Json | None:
        return self.api.get(resource_path("v1", "Secret", namespace, name))

    def secret_values(self, namespace: str, name: str) -> dict[str, str] | None:
        """A Secret's data, decoded."""
        if (secret := self.secret(namespace, name)) is None:
            return None
        return {k: base64.b64decode(v).decode() for k, v in secret.get("data", {}).items()}

    def create_namespace(self, name: str) -> None:
        """Create a namespace, unless it is there already."""
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        if self.api.get(path_of(namespace)) is None:
            self.api.create(_labelled(namespace))

    def create_vault_store(
        self,
        name: str = "vault",
        *,
        namespace: str | None = None,
        token: str | None = None,
        **spec: Any,
    ) -> None:
        """A ClusterSecretStore for the sandbox Vault or, given a namespace, a SecretStore.

        Its token reads every key, unless another is given. Other keywords, such as `conditions`
        and `controller`, go into the spec. A running operator has judged it when this returns.
        """
        vault = self._vault()
        token_ref = {"name": f"{name}-token", "namespace": namespace or portal_identity.NAMESPACE}
        provider = {
            "server": vault.url,
            "path": vault.mount,
            "version": "v2",
            "auth": {"tokenSecretRef": token_ref | {"key": "token"}},
        }
        token_secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": token_ref,
            "stringData": {"token": token or vault.create_reader_token()},
        }
        store = {
            "apiVersion": self.eso_api_version,
            "kind": "SecretStore" if namespace else "ClusterSecretStore",
            "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
            "spec": {"provider": {"vault": provider}, **spec},
        }
        self._put_own(token_secret, store)
        if self._operator and spec.get("controller", "default") == "default":
            wait_until(
                lambda: self.api.request("GET", path_of(store)).get("status"),
                f"the operator to check the store {name}",
                child=self._operator,
            )

    def install_crds(self, release: str | None = None) -> None:
        """Install the CRDs of an ESO release, the newest by default, or upgrade to them."""
        release = crds.resolve_release(release)
        # ESO itself watches more kinds than the portal uses.
        definitions = crds.load(release, every_kind=operators.eso_binary() is not None)
        operator_was_running = self._operator is not None
        self.stop_operator()
        self._put_own(*definitions)
        for definition in definitions:
            self._wait_until_served(definition)
        self.eso_release = release
        self.eso_api_version = wait_until(lambda: served_eso_version(self.api), "ESO's API group")
        if operator_was_running:
            self.start_operator()

    def start_operator(self) -> None:
        if self.has_own_eso:
            raise SandboxError(f"{self.name} has its own ESO, so the sandbox runs none there.")
        self._operator = self._operator or self._launch_operator()

    def stop_operator(self) -> None:
        if self._operator:
            self._operator.stop()
            self._operator = None

    def _launch_operator(self) -> Child:
        return operators.start_stand_in(self.kubeconfig, self.directory, self._children, guest=True)

    def grant(self, roles: Roles) -> None:
        """Apply what registration prints, with the namespaces that it needs."""
        objects = [obj for obj in roles.objects() if obj["kind"] != "Namespace"]
        for namespace in {obj["metadata"].get("namespace") for obj in objects} - {None}:
            self.create_namespace(namespace)
        self._put_own(*objects)

    def issue_token(self, roles: Roles, request: Json = portal_identity.TOKEN_REQUEST) -> str:
        """Return a token for the account of `roles`, once the server honours them."""
        account = resource_path("v1", "ServiceAccount", roles.namespace, roles.name)
        token: str = self.api.request("POST", f"{account}/token", request)["status"]["token"]
        events = resource_path("v1", "Event", max(roles.namespaces, default="default"))
        with closing(AdminApi.with_token(self.server, self.ca_pem, token)) as portal:
            wait_until(lambda: portal.answers(events), f"{self.name} to accept the portal's token")
        return token

    def _create_portal_identity(self) -> None:
        self.grant(self._portal_roles)
        self.portal_token = self.issue_token(self._portal_roles)

    def _put_own(self, *objects: Json) -> None:
        """Create or replace all the objects, or none if one of them is someone else's."""
        found = [self.api.get(path_of(obj)) for obj in objects]
        for existing in filter(None, found):
            if not _is_labelled(existing):
                raise SandboxError(
                    f"{self.name} already has a {existing['kind']} named "
                    f"{existing['metadata']['name']}. The sandbox did not make it, "
                    "and will not overwrite it."
                )
        for obj, earlier in zip(objects, found, strict=True):
            if earlier is None:
                self.api.create(_labelled(obj))
            else:
                self.api.replace(_labelled(obj, earlier["metadata"]["resourceVersion"]))

    def _wait_until_served(self, definition: Json) -> None:
        """Wait until discovery, and the resource itself, show just the versions to be served."""
        spec = definition["spec"]
        plural = spec["names"]["plural"]

        def is_settled(version: Json) -> bool:
            root = f"/apis/{spec['group']}/{version['name']}"
            resources = (self.api.get(root) or {}).get("resources", [])
            listed = any(resource["name"] == plural for resource in resources)
            return bool(listed == self.api.answers(f"{root}/{plural}?limit=1") == version["served"])

        wait_until(lambda: all(map(is_settled, spec["versions"])), f"{plural} to be served")


class AttachedCluster(Cluster):
    """A cluster of the user's own, reached through the current context of a kubeconfig file."""

    # The sandbox stays out of the namespace of somebody's operator.
    _portal_roles = replace(portal_identity.ROLES, operator_namespaces=())

    def __init__(self, name: str, directory: Path, file: Path, vault: Callable[[], Vault]) -> None:
        context = kubeconfig.read_current_context(file)
        super().__init__(name, directory, context, kubeconfig.connect(context), vault)

    def start(self) -> None:
        try:
            self.has_own_eso = self._has_foreign_crds()
            self._create_portal_identity()
            if not self.has_own_eso:
                self.install_crds()
                self.start_operator()
            elif version := served_eso_version(self.api):
                self.eso_api_version = version
            else:
                raise SandboxError(f"{self.name} has ESO's CRDs, but serves no version of them.")
        except ApiError as error:
            raise SandboxError(f"Cannot set up {self.name} as an admin: {error.message}") from error

    def _has_foreign_crds(self) -> bool:
        root = resource_path("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        found = (self.api.get(f"{root}/{kind.lower()}s.{ESO_GROUP}") for kind in crds.KINDS)
        return any(definition and not _is_labelled(definition) for definition in found)


def _labelled(obj: Json, resource_version: str | None = None) -> Json:
    labels = obj["metadata"].get("labels", {}) | {SANDBOX_LABEL: "true"}
    metadata = obj["metadata"] | {"labels": labels}
    if resource_version:
        metadata["resourceVersion"] = resource_version
    return obj | {"metadata": metadata}


def _is_labelled(obj: Json) -> bool:
    return SANDBOX_LABEL in obj["metadata"].get("labels", {})
