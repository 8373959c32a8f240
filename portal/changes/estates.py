from portal.fleet.models import Backend, Cluster, Environment, OperatorProfile
from portal.manifests.estate import Estate
from portal.tenants.models import Tenant


def stored_estate() -> Estate:
    return Estate.of(
        record.parsed
        for model in (Environment, OperatorProfile, Cluster, Backend, Tenant)
        for record in model.objects.live()
    )
