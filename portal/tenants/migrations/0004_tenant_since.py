from django.apps.registry import Apps
from django.db import migrations, models


def date_from_revisions(apps: Apps, editor: object) -> None:
    """A live tenant began with the first revision after the last removal of its name."""
    tenants = apps.get_model("tenants", "Tenant").objects
    for tenant_id in list(tenants.filter(removed_at=None).values_list("id", flat=True)):
        revisions = apps.get_model("changes", "Revision").objects.filter(record_id=tenant_id)
        removals = revisions.filter(document__isnull=True)
        last_removal = removals.aggregate(number=models.Max("number"))["number"] or 0
        first = revisions.get(number=last_removal + 1)
        tenants.filter(id=tenant_id).update(since=first.created_at)


class Migration(migrations.Migration):
    dependencies = [("tenants", "0003_roles_from_groups"), ("changes", "0001_initial")]

    operations = [
        migrations.AddField("tenant", "since", models.DateTimeField(null=True)),
        migrations.RunPython(date_from_revisions, migrations.RunPython.noop),
    ]
