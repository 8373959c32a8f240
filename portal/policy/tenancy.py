"""Who owns a name in a namespace. A grant with `secrets` takes them from the namespace's tenant."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping

from portal.documents.places import Place
from portal.documents.platform import NamespaceGrant, TenantSpec
from portal.documents.problems import Violation
from portal.policy.grants import credential_secrets, grant_covers, namespace_grants_at
from portal.texts import some_of

NOT_SEPARATED = (
    "Kubernetes separates nothing inside a namespace. Whoever can run a pod or read Secrets there "
    "gets every tenant's Secrets, and can use their ServiceAccounts and stores."
)


def is_guest(tenant: TenantSpec, place: Place, reserved: Container[str]) -> bool:
    """Tell whether the tenant has only some names in this namespace."""
    if not any(grant.secrets for grant in tenant.namespaces):
        return False
    grants = namespace_grants_at(tenant, place, reserved)
    return bool(grants) and all(grant.secrets for grant in grants)


class Tenancy:
    """What all tenants' namespace grants mean for each other."""

    def __init__(self, tenants: Mapping[str, TenantSpec], reserved: Container[str] = ()) -> None:
        self.tenants, self._reserved = dict(tenants), reserved
        self.named_grants = [
            (name, grant)
            for name, tenant in sorted(tenants.items())
            for grant in tenant.namespaces
            if grant.secrets
        ]
        self._taking: dict[str, list[tuple[str, NamespaceGrant]]] = {}
        self._credentials: dict[str, list[str]] = defaultdict(list)
        for name, tenant in tenants.items() if self.named_grants else ():
            for secret in credential_secrets(tenant):
                self._credentials[secret].append(name)

    def taker_of(self, name: str, place: Place) -> str:
        """Return the tenant that is granted this very name here, or ""."""
        if name not in self._taking:
            self._taking[name] = [(t, g) for t, g in self.named_grants if g.has_secret(name)]
        here = (t for t, grant in self._taking[name] if grant_covers(grant, place, self._reserved))
        return next(here, "")

    def host_of(self, place: Place) -> str:
        """Return the tenant that is granted the whole namespace, or ""."""
        return next((name for name, grant in self._grants_at(place) if not grant.secrets), "")

    def tenants_at(self, place: Place) -> set[str]:
        return {name for name, _ in self._grants_at(place)}

    def _grants_at(self, place: Place) -> Iterator[tuple[str, NamespaceGrant]]:
        for name, tenant in self.tenants.items():
            yield from ((name, g) for g in namespace_grants_at(tenant, place, self._reserved))

    def check_names(self, tenant: str, place: Place, names: Collection[str]) -> None:
        """`names` are those of a Secret and its ExternalSecret, in a namespace that is granted."""
        if not self.named_grants:
            return
        for name in names:
            taker = self.taker_of(name, place)
            if taker not in ("", tenant):
                message = f"In {place.namespace} the name {name} belongs to the tenant {taker}."
                raise Violation("name-not-granted", f"{message} Choose another.")
            spec = self.tenants.get(tenant, TenantSpec())
            if not taker and is_guest(spec, place, self._reserved):
                own = namespace_grants_at(spec, place, self._reserved)
                raise Violation(
                    "name-not-granted",
                    f"In {place.namespace} the tenant may write only Secrets and ExternalSecrets "
                    f"named {some_of(n for g in own for n in g.secrets)}, and not {name}.",
                )
            for other in self._credentials.get(name, ()):
                if other != tenant and namespace_grants_at(
                    self.tenants[other], place, self._reserved
                ):
                    message = f"In {place.namespace} a store keeps its credential under this name."
                    raise Violation("protected-name", f"{message} Choose another.")
