import django.db.models.deletion
from django.db import migrations, models

import portal.clock


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0006_database_clock"),
    ]

    operations = [
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="watch",
                        serialize=False,
                        to="fleet.cluster",
                    ),
                ),
                ("holder", models.UUIDField(null=True)),
                ("expires_at", models.DateTimeField(default=portal.clock.now)),
                ("is_live", models.BooleanField(default=False)),
            ],
        ),
        migrations.AddField(
            model_name="clusterstatus",
            name="full_pass_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name="PassRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(max_length=63)),
                ("name", models.CharField(max_length=253)),
                ("due_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="pass_requests",
                        to="fleet.cluster",
                    ),
                ),
            ],
        ),
    ]
