"""Each process's copy of what all tenants' grants mean for each other."""

from uuid import UUID

from portal.changes.known_clusters import known_reserved_namespaces, last_platform_change
from portal.documents.platform import TenantSpec
from portal.policy.tenancy import Tenancy
from portal.reads import Reads
from portal.records import batches
from portal.tenants.models import Tenant

_known: tuple[UUID | None, Tenancy, dict[object, TenantSpec]] = (None, Tenancy({}), {})


def known_tenancy() -> Tenancy:
    global _known
    change_id = last_platform_change(Reads())
    as_of, tenancy, specs = _known
    if change_id != as_of:
        live = Tenant.objects.live()
        versions = list(live.values_list("name", "revision", "updated_at"))
        specs = {version: specs[version] for version in versions if version in specs}
        names = {version[0]: specs[version] for version in versions if version in specs}
        for some in batches(version[0] for version in versions if version not in specs):
            for row in live.filter(name__in=some):
                names[row.name] = specs[row.name, row.revision, row.updated_at] = row.parsed.spec
        tenancy = Tenancy(names, known_reserved_namespaces())
        _known = change_id, tenancy, specs
    return tenancy
