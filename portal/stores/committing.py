"""What a committed Backend or Tenant means for stores."""

from collections.abc import Collection

from django.db.models import Q

from portal.documents.fields import Ref
from portal.documents.platform.backend import MANAGED_STORE_PREFIX
from portal.fleet.wakeups import request_pass
from portal.mappings.models import Delivery
from portal.mappings.models.deliveries import uses_backend


def request_store_passes(edited: Collection[Ref]) -> None:
    """A new identity or class changes stores, but no delivery that would ask for a pass."""
    tenants = [ref.name for ref in edited if ref.kind == "Tenant"]
    backends = [ref.name for ref in edited if ref.kind == "Backend"]
    if tenants or backends:
        users = (uses_backend(name, "mapping__") for name in backends)
        deliveries = Delivery.objects.wanted().filter(
            Q(Q(tenant__name__in=tenants), *users, _connector=Q.OR),
            Q(spec__secretStoreRef__name__startswith=MANAGED_STORE_PREFIX)
            | Q(spec__secretStoreRef__isnull=True)
            | Q(sources__isnull=False),
        )
        request_pass(list(deliveries.values_list("cluster_id", flat=True).distinct()))
