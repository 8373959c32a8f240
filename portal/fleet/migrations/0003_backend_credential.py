import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0002_name_installation"),
    ]

    operations = [
        migrations.AddField(
            model_name="backend",
            name="credential",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, to="fleet.credential"
            ),
        ),
    ]
