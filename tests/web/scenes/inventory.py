from portal.documents.problems import Problem
from portal.inventory.adopting import mark_refused, request_adoption
from portal.inventory.bulk import request_bulk_adoption
from tests.inventory.drafts import drafted
from tests.inventory.rows import reference, unmanaged, unmanaged_store


def pages(portal, text):
    tracked = unmanaged("legacy-db", tracked_by="Argo CD")
    greedy = unmanaged(
        "legacy-reports",
        reference(text or "search/dev/index"),
        reference("payments/dev/reports", text or "old-vault", "SecretStore"),
        state="failed",
        cause="access-denied",
        traits=["credential-in-spec"],
    )
    unmanaged("grafana", namespace="monitoring", cluster="prod-eu-1", tracked_by="Helm")
    unmanaged_store("vault", traits=["open-to-all"], tracked_by="Flux")
    unmanaged_store("team-vault", "payments", address={"mount": text or "kv"})
    adoption = request_adoption(portal.actor("payments-editor"), [tracked.id, greedy.id])
    item = adoption.items.get(subject=greedy)
    message = text or "The tenant has no grant for the key search/dev/index of vault in dev."
    mark_refused(item, [Problem("", "spec.data[0].remoteRef.key", "key-not-granted", message)])
    item.save()
    moving = unmanaged("legacy-mail", reference("payments/dev/mail", "old-vault", "SecretStore"))
    planned = drafted(portal, moving, backend="vault", dry_run=True)
    unmanaged("shared", reference("search/dev/index"), namespace="shop", generators=["Password"])
    bulk = request_bulk_adoption(portal.actor("admin"), dry_run=True)
    return [
        ("draft", "admin", "/inventory/draft/"),
        ("adopt-all", "admin", "/inventory/adopt-all/"),
        ("bulk-adoption", "admin", f"/inventory/bulk-adoptions/{bulk.id}/"),
        ("adoption-plan", "payments-editor", f"/inventory/adoptions/{planned.id}/"),
        ("inventory", "payments-approver", "/inventory/"),
        ("unmanaged", "payments-approver", f"/inventory/{greedy.id}/"),
        ("adopt", "payments-approver", f"/inventory/adopt/?object={tracked.id}&object={greedy.id}"),
        ("adoption", "payments-approver", f"/inventory/adoptions/{adoption.id}/"),
        ("adoptions", "payments-approver", "/inventory/adoptions/"),
        ("release", "payments-approver", "/tenants/payments/mappings/gateway/release/"),
        ("unmanaged-stores", "admin", "/inventory/stores/"),
    ]
