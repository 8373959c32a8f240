from django.db import migrations

from portal.triggers import append_only, never_deleted


class Migration(migrations.Migration):
    dependencies = [("changes", "0001_initial")]

    operations = [
        append_only("changes_revision"),
        append_only("changes_approval"),
        never_deleted("changes_change"),
    ]
