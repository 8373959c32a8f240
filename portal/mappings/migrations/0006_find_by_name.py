from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0007_watches"),
        ("mappings", "0005_copy_exposures"),
        ("tenants", "0004_tenant_since"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="delivery",
            name="deliveries_by_secret",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="deliveries_by_name",
        ),
        migrations.AddField(
            model_name="delivery",
            name="relapses",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="delivery",
            name="repaired_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["secret_name", "namespace"], name="deliveries_by_secret"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["name", "namespace"], name="deliveries_by_name"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(
                    ("ended_at", None),
                    models.Q(
                        ("divergence", ""), ("written_digest", models.F("digest")), _negated=True
                    ),
                    models.Q(("uid", ""), _negated=True),
                ),
                fields=["cluster", "namespace"],
                name="deliveries_astray",
            ),
        ),
    ]
