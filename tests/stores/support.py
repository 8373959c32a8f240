"""Backends whose stores are managed, and grants with an identity for each."""

from portal.fleet.models import Backend, Cluster
from portal.stores.models import ManagedStore
from portal.tenants.models import Tenant
from tests.support import documents

IBM_INSTANCE = "11111111-2222-3333-4444-555555555555"
IBM_URL = f"https://{IBM_INSTANCE}.eu-de.secrets-manager.appdomain.cloud"
AWS = {"account": "123456789012", "region": "eu-west-1"}
GCP = {"project": "acme-prod", "projectNumber": "123456789012"}
POOL = "projects/42/locations/global/workloadIdentityPools/fleet"
ON_GCP = {"serviceAccount": "reader-${environment}"}
ON_AZURE = {"serviceAccount": "reader", "clientId": "aaaaaaaa-2222-3333-4444-555555555555"}
READER = {"role": "payments-${environment}", "serviceAccount": "secret-reader"}


def managed_vault(name="vault", managed=None, **spec):
    return documents.backend(name, store={"managed": managed or {}}, **spec)


def managed_aws(name="aws", provider="aws-secrets-manager", managed=None, **spec):
    spec = {"provider": provider, "aws": AWS, "store": {"managed": managed or {}}} | spec
    return documents.document("Backend", name, spec)


def managed_ibm(name="ibm", managed=None):
    spec = {"provider": "ibm-secrets-manager", "ibm": {"serviceUrl": IBM_URL}}
    return documents.document("Backend", name, spec | {"store": {"managed": managed or {}}})


def managed_gcp(name="gcp", managed=None):
    spec = {"provider": "gcp-secret-manager", "gcp": GCP, "store": {"managed": managed or {}}}
    return documents.document("Backend", name, spec)


def managed_azure(name="azure", managed=None, url="https://acme.vault.azure.net"):
    spec = {"provider": "azure-key-vault", "azure": {"vaultUrl": url, "tenantId": IBM_INSTANCE}}
    return documents.document("Backend", name, spec | {"store": {"managed": managed or {}}})


def grant(name="vault", identity=READER, **fields):
    defaults = {"name": name, "prefixes": ["payments/${environment}/"], "identity": identity}
    return defaults | fields


def payments(*grants, **spec):
    return documents.tenant("payments", backends=list(grants or [grant()]), **spec)


def seen_store(namespace="payments", backend="vault", cluster="dev-1", tenant="payments", **fields):
    """Store what a worker would have seen."""
    return ManagedStore.objects.create(
        cluster=Cluster.objects.get(name=cluster),
        tenant=Tenant.objects.get(name=tenant),
        backend=Backend.objects.get(name=backend),
        namespace=namespace,
        name=f"secret-portal-{backend}",
        **fields,
    )
