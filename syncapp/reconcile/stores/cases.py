"""What the database says of each managed store in a cluster, in a constant number of queries."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from uuid import UUID

from portal.fleet.models import Backend
from portal.fleet.profiles import reserved_namespaces
from portal.manifests import rendering
from portal.manifests.api_groups import ESO_GROUP
from portal.manifests.canonical import Json
from portal.manifests.grants import any_matches, namespace_patterns
from portal.manifests.keys import Place
from portal.manifests.platform.backend import MANAGED_STORE_PREFIX, Route
from portal.manifests.specs import spec_digest
from portal.manifests.stores import TenantStore
from portal.mappings.models import Delivery
from portal.stores.models import ManagedStore
from portal.tenants.models import Tenant
from syncapp.kube.stores import StoreName
from syncapp.reconcile.loading import Work


@dataclass(frozen=True, slots=True)
class Wanted:
    tenant: Tenant
    identity: Json
    spec: Json
    digest: str

    def manifest(self, name: StoreName, installation: str, version: str) -> Json:
        return {
            "apiVersion": f"{ESO_GROUP}/{version}",
            "kind": name.kind,
            "metadata": {
                "name": name.name,
                "namespace": name.namespace,
                "labels": self.labels(installation),
                "annotations": {rendering.DIGEST_ANNOTATION: self.digest},
            },
            "spec": self.spec,
        }

    def labels(self, installation: str) -> dict[str, str]:
        return rendering.owner_labels(installation, self.tenant.name)


@dataclass(slots=True)
class Case:
    """One store's name in one namespace."""

    name: StoreName
    row: ManagedStore  # Unsaved if the store is new.
    is_stored: bool
    is_paused: bool = False
    # All open deliveries that name it, and those of them that the namespace's tenant still wants.
    deliveries: list[Delivery] = field(default_factory=list)
    dependants: list[Delivery] = field(default_factory=list)
    wanted: Wanted | None = None  # None without dependants, or without an identity for them.
    is_handed_over: bool = False  # The Backend names this very store as an existing one now.


def load_cases(work: Work) -> list[Case]:
    rows = {
        StoreName("SecretStore", row.namespace, row.name): row
        for row in work.cluster.managed_stores.all()
    }
    named: dict[StoreName, list[Delivery]] = defaultdict(list)
    for delivery in work.situation.deliveries:
        if delivery.spec["secretStoreRef"]["name"].startswith(MANAGED_STORE_PREFIX):
            named[StoreName.used_by(delivery.spec, delivery.namespace)].append(delivery)
    if not (rows or named):
        return []
    parties: list[ManagedStore | Delivery] = [*rows.values()]
    parties += (delivery for deliveries in named.values() for delivery in deliveries)
    documents = _Documents(
        work,
        Tenant.objects.in_bulk({party.tenant_id for party in parties}),
        Backend.objects.in_bulk({party.backend_id for party in parties}),
    )
    cases = (documents.case(name, rows.get(name), named[name]) for name in sorted({*rows, *named}))
    return [case for case in cases if case]


def _goes_through(route: Route, name: StoreName) -> bool:
    return (route.store.kind, route.store.name) == (name.kind, name.name)


class _Documents:
    """The current Tenants and Backends. What follows from them is worked out once in a pass."""

    def __init__(
        self, work: Work, tenants: dict[UUID, Tenant], backends: dict[UUID, Backend]
    ) -> None:
        self._work, self._tenants, self._backends = work, tenants, backends
        environment = self._environment = work.cluster.parsed.spec.environment
        self._routes = {b.id: b.parsed.spec.route(environment) for b in backends.values()}
        self._namespaces = {
            tenant.id: namespace_patterns(tenant.parsed.spec, environment)
            for tenant in tenants.values()
            if not tenant.removed_at
        }
        self._reserved = reserved_namespaces()
        self._wanted = cache(self._render)

    def case(
        self, name: StoreName, stored: ManagedStore | None, deliveries: list[Delivery]
    ) -> Case | None:
        dependants = [delivery for delivery in deliveries if self._depends(delivery, name)]
        if stored:
            row = stored
        elif dependants:
            row = ManagedStore(
                cluster_id=self._work.cluster.id,
                tenant_id=dependants[0].tenant_id,
                backend_id=dependants[0].backend_id,
                namespace=name.namespace,
                name=name.name,
            )
        else:
            return None
        row.tenant = self._tenants[row.tenant_id]
        route = self._routes[row.backend_id]
        tenant = self._tenants[dependants[0].tenant_id] if dependants else row.tenant
        return Case(
            name,
            row,
            is_stored=stored is not None,
            is_paused=self._work.situation.paused or tenant.paused,
            deliveries=deliveries,
            dependants=dependants,
            wanted=self._wanted(tenant.id, row.backend_id) if dependants else None,
            is_handed_over=not route.managed and _goes_through(route, name),
        )

    def _depends(self, delivery: Delivery, name: StoreName) -> bool:
        route = self._routes[delivery.backend_id]
        patterns = self._namespaces.get(delivery.tenant_id, ())
        return (
            delivery.removal_id is None
            and route.managed is not None
            and _goes_through(route, name)
            and any_matches(patterns, name.namespace, self._reserved)
        )

    def _render(self, tenant_id: UUID, backend_id: UUID) -> Wanted | None:
        tenant, backend = self._tenants[tenant_id], self._backends[backend_id]
        route = self._routes[backend_id]
        store = TenantStore.of(tenant.parsed.spec, backend.name, route, self._environment)
        if store is None:
            return None
        # A store's spec is the same in every namespace.
        spec = store.spec(Place(self._environment, self._work.cluster.name, ""))
        return Wanted(tenant, store.identity.normalised(), spec, spec_digest(spec))
