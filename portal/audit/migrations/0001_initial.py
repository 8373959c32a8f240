from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ChainHead",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sequence", models.BigIntegerField()),
                ("hash", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                ("sequence", models.BigIntegerField(primary_key=True, serialize=False)),
                ("body", models.TextField()),
                ("hash", models.CharField(max_length=64)),
                ("time", models.DateTimeField()),
                ("actor_name", models.TextField()),
                ("source_address", models.TextField()),
                ("tenant", models.TextField()),
                ("action", models.TextField()),
                ("outcome", models.TextField()),
                ("object_kind", models.TextField()),
                ("object_name", models.TextField()),
                ("change_id", models.UUIDField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["time"], name="audit_by_time"),
                    models.Index(fields=["tenant", "sequence"], name="audit_by_tenant"),
                    models.Index(fields=["action", "sequence"], name="audit_by_action"),
                    models.Index(fields=["actor_name", "sequence"], name="audit_by_actor"),
                    models.Index(fields=["object_name", "sequence"], name="audit_by_object"),
                    models.Index(fields=["outcome", "sequence"], name="audit_by_outcome"),
                    models.Index(fields=["change_id"], name="audit_by_change"),
                ],
            },
        ),
    ]
