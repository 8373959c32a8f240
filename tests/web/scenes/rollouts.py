"""A roll-out that has halted at its canary, a freeze to come, and a Secret that is in use."""

from datetime import timedelta

from portal import clock
from portal.mappings.models import Delivery
from portal.rollouts.models import Rollout
from portal.tenants.models import Tenant
from tests.rollouts.support import freeze, run_rollouts
from tests.support import documents
from tests.web.scene import observe
from tests.workloads.support import is_used_by, workload


def pages(portal, text):
    tenant = Tenant.objects.get(name="payments").document
    namespaces = [*tenant["spec"]["namespaces"], {"environment": "edge", "names": ["payments"]}]
    weekly = {"from": "Fri 16:00", "until": "Mon 08:00", "timeZone": "Europe/Berlin"}
    rules = {
        "rollout": {"after": "dev", "waves": [{"clusterLabels": {"ring": "1"}, "soak": "10m"}]},
        "freezes": [freeze(24, 48, reason=text or "Sale")],
    }
    portal.apply(
        "admin",
        documents.environment("edge", **rules),
        documents.environment("office", freezes=[{"weekly": weekly}]),
        *(documents.cluster(f"edge-{n}", "edge", {"ring": n}) for n in "12"),
        tenant | {"spec": tenant["spec"] | {"namespaces": namespaces}},
    )
    change = portal.commit(documents.mapping("cdn", to=["edge"]))
    canary, earlier = {"cluster__name": "edge-1"}, clock.now() - timedelta(minutes=1)
    observe("failed", "key-missing", **canary)
    Delivery.objects.filter(**canary).update(state_since=earlier)
    rollout = Rollout.objects.get(pk=change.id)
    rollout.stored_waves[0]["since"] = earlier.isoformat()
    rollout.save()
    run_rollouts()
    is_used_by(workload("proxy", ["password"]), **canary)
    return [
        ("halted", "payments-approver", f"/changes/{change.id}/"),
        ("roll-back-change", "payments-editor", f"/changes/{change.id}/rollout/rollback/"),
        ("staged-mapping", "payments-editor", "/tenants/payments/mappings/cdn/"),
        ("staged-environment", "admin", "/environments/edge/"),
        ("edit-freezes", "admin", "/environments/office/edit/"),
        ("secret-uses", "payments-viewer", "/secret-uses/?use=used"),
    ]
