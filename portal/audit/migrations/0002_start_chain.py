from django.apps.registry import Apps
from django.db import migrations

from portal.triggers import append_only, never_deleted


def start_chain(apps: Apps, editor: object) -> None:
    apps.get_model("audit", "ChainHead").objects.create(sequence=0, hash="0" * 64)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        append_only("audit_auditevent"),
        never_deleted("audit_chainhead"),
        migrations.RunPython(start_chain, migrations.RunPython.noop),
    ]
