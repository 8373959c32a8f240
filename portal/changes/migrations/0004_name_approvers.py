import json

from django.apps.registry import Apps
from django.db import migrations

from portal.triggers import append_only, never_deleted


def copy_approvers_from_events(apps: Apps, editor: object) -> None:
    changes = apps.get_model("changes", "Change").objects
    commits = apps.get_model("audit", "AuditEvent").objects.filter(action="change.commit")
    for change_id, body in commits.values_list("change_id", "body").iterator():
        if approvers := json.loads(body)["detail"].get("approvers"):
            changes.filter(id=str(change_id)).update(approved_by=approvers)


class Migration(migrations.Migration):
    dependencies = [("changes", "0003_approval_rules"), ("audit", "0002_start_chain")]

    operations = [
        append_only("changes_approval"),
        never_deleted("changes_change"),
        migrations.RunPython(copy_approvers_from_events, migrations.RunPython.noop),
    ]
