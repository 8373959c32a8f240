from django.apps.registry import Apps
from django.db import migrations


def name_installation(apps: Apps, editor: object) -> None:
    apps.get_model("fleet", "Installation").objects.create()


class Migration(migrations.Migration):
    dependencies = [("fleet", "0001_initial")]

    operations = [migrations.RunPython(name_installation, migrations.RunPython.noop)]
