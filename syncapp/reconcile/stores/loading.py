"""What the database says of each managed store in a cluster, in a constant number of queries."""

from collections import defaultdict
from dataclasses import fields
from functools import cache
from uuid import UUID

from portal.changes.known_clusters import known_reserved_namespaces
from portal.documents.generators import BY_KIND
from portal.documents.places import Place
from portal.documents.platform.backend import MANAGED_STORE_PREFIX, Route
from portal.documents.specs import spec_digest
from portal.fleet.models import Backend
from portal.mappings.records import DeliveryRecord
from portal.policy.grants import namespace_grants_at
from portal.policy.tenancy import is_guest
from portal.policy.tenant_stores import TenantStore
from portal.stores.models import ManagedStore
from portal.tenants.models import Tenant
from syncapp.engine.stores.targets import DesiredStore, StoreRecord, StoreTarget, TenantRef
from syncapp.kube.stores import StoreName
from syncapp.reconcile.loading import Work, trusted_retry

COLUMNS = [field.name for field in fields(StoreRecord) if field.name != "tenant"]


def load_targets(work: Work) -> list[StoreTarget]:
    named: dict[StoreName, list[DeliveryRecord]] = defaultdict(list)
    for delivery in (d for d in work.snapshot.deliveries if not d.unreleased):
        for name in StoreName.all_used_by(delivery):
            if name.name.startswith(MANAGED_STORE_PREFIX):
                named[name].append(delivery)
        for generator in delivery.generators or ():
            name = StoreName(generator["kind"], delivery.namespace, generator["name"])
            named[name].append(delivery)
    stored = work.cluster.managed_stores.all()
    if work.is_partial:
        stored = stored.filter(namespace__in={name.namespace for name in named})
    rows = {StoreName(row.kind, row.namespace, row.name): row for row in stored}
    if work.is_partial:
        rows = {name: row for name, row in rows.items() if name in named}
    if not (rows or named):
        return []
    deliveries = {delivery for some in named.values() for delivery in some}
    tenants = {row.tenant_id for row in rows.values()} | {d.tenant_id for d in deliveries}
    backends = {row.backend_id for row in rows.values() if row.backend_id}
    backends.update(key for delivery in deliveries for key in delivery.keys_by_backend)
    documents = _Documents(work, Tenant.objects.in_bulk(tenants), Backend.objects.in_bulk(backends))
    targets = (
        documents.target(name, rows.get(name), named[name]) for name in sorted({*rows, *named})
    )
    return [target for target in targets if target]


def _goes_through(route: Route, name: StoreName) -> bool:
    return (route.store.kind, route.store.name) == (name.kind, name.name)


class _Documents:
    """The current Tenants and Backends. What follows from them is worked out once in a pass."""

    def __init__(
        self, work: Work, tenants: dict[UUID, Tenant], backends: dict[UUID, Backend]
    ) -> None:
        self._work, self._tenants, self._backends = work, tenants, backends
        environment = self._environment = work.cluster.parsed.spec.environment
        self._labels = work.cluster.parsed.metadata.labels
        specs = {backend.id: backend.parsed.spec for backend in backends.values()}
        self._routes = {
            k: s.route(environment, s.override_for(self._labels)) for k, s in specs.items()
        }
        self._reserved = known_reserved_namespaces()
        self._wanted = cache(self._render)

    def target(
        self, name: StoreName, stored: ManagedStore | None, deliveries: list[DeliveryRecord]
    ) -> StoreTarget | None:
        dependants = [delivery for delivery in deliveries if self._depends(delivery, name)]
        if (first := stored or next(iter(dependants), None)) is None:
            return None
        owner = self._tenants[first.tenant_id]
        columns = {n: getattr(stored, n) for n in COLUMNS} if stored else {}
        if not stored:
            backend_id = None if name.kind in BY_KIND else dependants[0].backend_behind(name.name)
            columns = name._asdict() | {"backend_id": backend_id}
        row = StoreRecord(tenant=TenantRef(owner.id, owner.name), **columns)
        row.retry_at = trusted_retry(row.retry_at, row.cause)
        route = self._routes[row.backend_id] if row.backend_id else None
        tenant = self._tenants[dependants[0].tenant_id] if dependants else owner
        wanted = None
        if dependants and row.backend_id:
            wanted = self._wanted(tenant.id, row.backend_id, row.written_digest)
        elif dependants:
            [spec] = (g["spec"] for g in dependants[0].generators or () if g["name"] == name.name)
            wanted = DesiredStore(TenantRef(tenant.id, tenant.name), {}, spec, spec_digest(spec))
        return StoreTarget(
            name,
            row,
            is_stored=stored is not None,
            is_paused=self._work.snapshot.paused or tenant.paused,
            deliveries=deliveries,
            dependants=dependants,
            wanted=wanted,
            is_handed_over=route is not None and not route.managed and _goes_through(route, name),
        )

    def _depends(self, delivery: DeliveryRecord, name: StoreName) -> bool:
        tenant = self._tenants[delivery.tenant_id]
        place = Place(self._environment, self._work.cluster.name, name.namespace, self._labels)
        grants = namespace_grants_at(tenant.parsed.spec, place, self._reserved)
        if delivery.removal_id or tenant.removed_at or not grants:
            return False
        backend_id = delivery.backend_behind(name.name)
        if name.kind in BY_KIND or backend_id is None:
            return True
        route = self._routes[backend_id]
        if is_guest(tenant.parsed.spec, place, self._reserved):
            route = route.as_guest(tenant.name)
        return route.managed is not None and _goes_through(route, name)

    def _render(self, tenant_id: UUID, backend_id: UUID, written: str) -> DesiredStore | None:
        tenant, backend = self._tenants[tenant_id], self._backends[backend_id]
        route = self._routes[backend_id]
        store = TenantStore.of(tenant.parsed.spec, backend.name, route, self._environment)
        if store is None:
            return None
        # A store's spec is the same in every namespace.
        place = Place(self._environment, self._work.cluster.name, "")
        former = store.former_spec(place)
        spec = former if former and spec_digest(former) == written else store.spec(place)
        return DesiredStore(
            TenantRef(tenant.id, tenant.name), store.identity.normalised(), spec, spec_digest(spec)
        )
