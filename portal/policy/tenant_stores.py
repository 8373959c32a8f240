"""A tenant's identity in one place, as a SecretStore and what that needs in its namespace."""

from dataclasses import dataclass

from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from portal.documents.places import Place
from portal.documents.platform import Route, TenantSpec
from portal.documents.platform.managed import Identity, ManagedStore
from portal.policy.grants import grants_in, identity_in
from portal.providers import PROVIDERS
from portal.providers.base import present


def controller_class(tenant: TenantSpec, backend: str, route: Route, environment: str) -> str:
    """Return the class of a managed store: the grant's, else the backend's, else none."""
    if route.managed is None:
        return ""
    granted = (grant.controller_class for grant in grants_in(tenant, backend, environment))
    return next(filter(None, granted), route.managed.controller_class) or ""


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
        provider = PROVIDERS[self.route.provider].store_provider(self, place)
        return present(controller=self.controller_class, provider=provider)

    def former_spec(self, place: Place) -> Json | None:
        provider = PROVIDERS[self.route.provider].former_store_provider(self, place)
        return provider and present(controller=self.controller_class, provider=provider)

    def manifest(self, place: Place, version: str = "v1") -> Json:
        return {
            "apiVersion": f"{ESO_GROUP}/{version}",
            "kind": "SecretStore",
            "metadata": {"name": self.route.store.name, "namespace": place.namespace},
            "spec": self.spec(place),
        }

    def prerequisite(self, namespace: str) -> Json | None:
        """Return the object that the store needs beside it, which the portal never creates."""
        identity = self.identity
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
        metadata |= present(annotations=PROVIDERS[self.route.provider].account_annotations(self))
        return {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": metadata,
            "automountServiceAccountToken": False,
        }
