"""What other tenants deliver into a tenant's namespaces, and nothing of where else they do."""

from dataclasses import dataclass

from portal.actors import Actor
from portal.changes.known_clusters import known_clusters, known_reserved_namespaces
from portal.changes.known_tenants import known_tenancy
from portal.changes.sharing import has_name
from portal.documents.places import Place
from portal.documents.platform import NamespaceGrant
from portal.mappings.models import Delivery
from portal.mappings.queries import as_shown
from portal.policy.grants import grant_covers
from portal.reads import Reads
from portal.tenants.access import tenant_named

_MOST_PATTERNS = 200  # With more, the database is not asked to narrow by namespace.


@dataclass(frozen=True, slots=True, order=True)
class Received:
    tenant: str
    secret_name: str
    namespace: str
    cluster: str
    name: str
    state: str


def received_by(actor: Actor, tenant_name: str) -> list[Received]:
    """A pattern of the tenant's counts only if it grants whole namespaces."""
    tenant, tenancy = tenant_named(actor, tenant_name), known_tenancy()
    guests = {name for name, _ in tenancy.named_grants} - {tenant.name}
    grants = [_at_home(grant) for grant in tenant.parsed.spec.namespaces] if guests else []
    if not (patterns := {name for grant in grants for name in grant.names}):
        return []
    rows = as_shown(Delivery.objects.open().filter(tenant__name__in=guests))
    if len(patterns) <= _MOST_PATTERNS:
        rows = rows.filter(has_name(["namespace"], patterns))
    clusters, reserved, found = known_clusters(Reads()), known_reserved_namespaces(), []
    columns = ("tenant__name", "secret_name", "namespace", "cluster__name", "name", "shown_state")
    for row in (Received(*values) for values in rows.values_list(*columns)):
        document = clusters[row.cluster].parsed
        place = Place(
            document.spec.environment, row.cluster, row.namespace, document.metadata.labels
        )
        is_here = any(grant_covers(grant, place, reserved) for grant in grants)
        if is_here and tenancy.taker_of(row.secret_name, place) == row.tenant:
            found.append(row)
    return sorted(found)


def _at_home(grant: NamespaceGrant) -> NamespaceGrant:
    names = [name for name in grant.names if not (grant.secrets and name.endswith("*"))]
    return grant.model_copy(update={"names": names})
