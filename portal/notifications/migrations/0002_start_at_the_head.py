from django.apps.registry import Apps
from django.db import migrations


def start_at_the_head(apps: Apps, editor: object) -> None:
    """An upgraded installation does not announce its past."""
    head = apps.get_model("audit", "ChainHead").objects.get()
    apps.get_model("notifications", "Cursor").objects.create(sequence=head.sequence)


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_start_chain"), ("notifications", "0001_initial")]

    operations = [migrations.RunPython(start_at_the_head, migrations.RunPython.noop)]
