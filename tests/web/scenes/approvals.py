from portal.changes import break_glass, reviewing
from portal.tenants.models import Tenant
from tests.support import documents


def pages(portal, text):
    editor, group = portal.actor("payments-editor"), text or "security"
    rule = {"requiredGroups": [group], "expiresAfter": "72h", "breakGlass": [editor.name]}
    tenant = Tenant.objects.get(name="payments").document
    namespaces = [
        *tenant["spec"]["namespaces"],
        {"environment": "vault-room", "names": ["payments"]},
    ]
    portal.apply(
        "admin",
        documents.administration(
            members=[{"group": group, "role": "auditor", "until": "2099-12-31"}],
            groups=[{"name": group, "users": []}],
        ),
        documents.environment("vault-room", 2, **rule),
        tenant | {"spec": tenant["spec"] | {"namespaces": namespaces}},
    )
    held, urgent = (
        portal.apply(
            editor.name, documents.mapping(name, to=["vault-room"]), ticket=text or "OPS-12"
        )
        for name in ("signing", "failover")
    )
    portal.approve("payments-owner", held)
    request = text or "Use the read-only key"
    reviewing.request_changes(portal.actor("payments-approver"), held.id, request)
    break_glass.break_glass(editor, urgent.id, urgent.digest, reason=text or "The primary is down")
    return [
        ("changes-requested", editor.name, f"/changes/{held.id}/"),
        ("edit-change", editor.name, f"/changes/{held.id}/edit/"),
        ("break-glass", "payments-approver", f"/changes/{urgent.id}/"),
        ("strict-environment", "admin", "/environments/vault-room/"),
        ("administration", "admin", "/administration/portal/"),
        ("edit-administration", "admin", "/administration/portal/edit/"),
    ]
