"""A tenant of its own, whose stores are managed."""

from tests.stores.support import grant, managed_aws, managed_vault, seen_store
from tests.support import documents


def pages(portal, text):
    identity = {"role": "billing-${environment}", "serviceAccount": "secret-reader"}
    grants = [
        grant(name, identity, prefixes=["billing/${environment}/"], allowFind=True)
        for name in ("team-vault", "team-aws")
    ]
    portal.apply(
        "admin",
        managed_vault("team-vault", {"authMount": "kubernetes-${cluster}"}),
        managed_aws("team-aws"),
        documents.tenant("billing", members=[], backends=grants, description=text),
    )
    drift = "The store secret-portal-team-aws was edited by kubectl-edit: spec.provider.aws.role."
    seen_store("billing", "team-vault", tenant="billing", state="ready")
    seen_store("billing", "team-vault", "prod-eu-1", "billing", state="not-ready")
    seen_store(
        "billing", "team-aws", tenant="billing", state="blocked", cause="drifted", detail=drift
    )
    return [
        ("stores", "admin", "/stores/"),
        ("tenant-stores", "admin", "/tenants/billing/stores/"),
        ("tenant-policies", "admin", "/tenants/billing/policies/"),
        ("managed-backend", "admin", "/backends/team-vault/"),
        ("edit-managed-backend", "admin", "/backends/team-vault/edit/"),
        ("edit-identities", "admin", "/tenants/billing/edit/"),
    ]
