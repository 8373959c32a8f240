"""Where a managed store separates less than it seems to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from portal.policy.estate import Estate
from portal.policy.grants import grants_in, namespace_patterns
from portal.policy.tenant_stores import TenantStore
from portal.providers import PROVIDERS


@dataclass(frozen=True, slots=True, order=True)
class Use:
    """One tenant's use of one backend in one environment."""

    tenant: str
    backend: str
    environment: str
    override: int = 0  # The number of the backend's override, for the clusters that have one.


def uses_of(estate: Estate, tenant: str) -> list[Use]:
    """Leave out the environments in which the tenant has no namespace to deliver to."""
    spec = estate.tenants[tenant]
    environments = [name for name in estate.approvals if namespace_patterns(spec, name)]
    # While its deliveries are planned, a removed tenant is there without the backends it named.
    grants = [grant for grant in spec.backends if grant.name in estate.backends]
    pairs = {(g.name, e) for g in grants for e in environments if g.applies_in(e)}
    return sorted(Use(tenant, *pair, n) for pair in pairs for n in estate.overrides_in(*pair))


def store_of(estate: Estate, use: Use) -> TenantStore | None:
    route = estate.route(use.backend, use.environment, use.override)
    return TenantStore.of(estate.tenants[use.tenant], use.backend, route, use.environment)


def _principal(store: TenantStore, use: Use) -> object:
    """Equal for two stores that the backend cannot tell apart."""
    return PROVIDERS[store.route.provider].principal(store, use) or use


class Identities:
    """All managed stores' identities, and who shares each."""

    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._users: dict[object, list[Use]] = defaultdict(list)
        self._stores: dict[Use, TenantStore] = {}
        for tenant in estate.tenants:
            for use in uses_of(estate, tenant):
                if store := store_of(estate, use):
                    self._stores[use] = store
                    self._users[_principal(store, use)].append(use)

    def sharing(self, use: Use) -> list[Use]:
        """Return the uses that have this one's identity, itself included."""
        store = self._stores.get(use)
        return self._users[_principal(store, use)] if store else [use]

    def cautions(self, use: Use) -> Iterator[tuple[str, str]]:
        """Yield codes and messages. They name other tenants, so they are for admins only."""
        if store := self._stores.get(use):
            yield from _operator_cautions(store, use.backend)
            yield from self._sharing_cautions(use)
        elif self._estate.route(use.backend, use.environment, use.override).managed:
            yield (
                "no-identity",
                f"The tenant has no identity for {use.backend} in {use.environment}, so the portal "
                "writes no store there, and its deliveries are blocked.",
            )
        elif "ecr" not in self._estate.tenants[use.tenant].generators and any(
            grant.identity or grant.controller_class
            for grant in grants_in(self._estate.tenants[use.tenant], use.backend, use.environment)
        ):
            yield (
                "identity-unused",
                f"{use.backend} has an existing store in {use.environment}, so the grant's "
                "identity and class have no effect there.",
            )

    def _sharing_cautions(self, use: Use) -> Iterator[tuple[str, str]]:
        sharing = self.sharing(use)
        if other := next((o.tenant for o in sharing if o.tenant != use.tenant), None):
            yield (
                "shared-identity",
                f"The identity for {use.backend} is also that of the tenant {other}, so "
                "the backend cannot keep the two apart. Give each a role of its own.",
            )
        environments = sorted({o.environment for o in sharing if o.tenant == use.tenant})
        if len(environments) > 1:
            yield (
                "shared-identity",
                f"One identity for {use.backend} serves {' and '.join(environments)}, so the "
                "backend lets each read the other's keys. Put ${environment} in its name.",
            )


def _operator_cautions(store: TenantStore, backend: str) -> Iterator[tuple[str, str]]:
    if store.is_the_operator:
        cure = "an apiKeySecret" if store.identity.trusted_profile else "a serviceAccount"
        yield (
            "operator-identity",
            f"The store of {backend} logs in with the operator's own token, so anyone who may "
            f"write a SecretStore in the cluster can take this identity. Give it {cure}, or the "
            "tenant an operator of its own.",
        )
    yield from PROVIDERS[store.route.provider].store_cautions(store, backend)
