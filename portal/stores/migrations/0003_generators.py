import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0007_watches"),
        ("stores", "0002_count_relapses"),
        ("tenants", "0004_tenant_since"),
    ]

    operations = [
        migrations.AddField(
            model_name="managedstore",
            name="kind",
            field=models.CharField(default="SecretStore", max_length=32),
        ),
        migrations.AlterField(
            model_name="managedstore",
            name="backend",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="managed_stores",
                to="fleet.backend",
            ),
        ),
        migrations.AddIndex(
            model_name="managedstore",
            index=models.Index(
                condition=models.Q(("kind", "SecretStore"), _negated=True),
                fields=["cluster", "kind"],
                name="generators",
            ),
        ),
    ]
