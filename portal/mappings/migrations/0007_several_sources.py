import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0007_watches"),
        ("mappings", "0006_find_by_name"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="generators",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="delivery",
            name="sources",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="mapping",
            name="other_backends",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="backend",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="deliveries",
                to="fleet.backend",
            ),
        ),
        migrations.AlterField(
            model_name="mapping",
            name="backend",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="mappings",
                to="fleet.backend",
            ),
        ),
    ]
