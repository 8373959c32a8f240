import django.db.models.deletion
from django.db import migrations, models

from portal.triggers import never_deleted

PROTECT = django.db.models.deletion.PROTECT


class Migration(migrations.Migration):
    dependencies = [("fleet", "0005_operator_profile"), ("mappings", "0003_handover")]

    operations = [
        # The table stays as it is, with its rows and its triggers.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("exposure", "mappings_exposure"),
                migrations.RenameModel("Exposure", "LegacyExposure"),
                migrations.AlterField(
                    "legacyexposure",
                    "backend",
                    models.ForeignKey(on_delete=PROTECT, related_name="+", to="fleet.backend"),
                ),
                migrations.AlterField(
                    "legacyexposure",
                    "delivery",
                    models.ForeignKey(on_delete=PROTECT, related_name="+", to="mappings.delivery"),
                ),
            ]
        ),
        migrations.AddField("removal", "is_revocation", models.BooleanField(default=False)),
        migrations.AddField("delivery", "ownership", models.JSONField(default=dict)),
        migrations.AddField(
            "delivery", "confirmed_secret", models.CharField(blank=True, max_length=253)
        ),
        migrations.AddField(
            "delivery", "confirmed_content", models.CharField(blank=True, max_length=64)
        ),
        migrations.AddField("delivery", "moved_at", models.DateTimeField(null=True)),
        migrations.CreateModel(
            name="ReferenceSet",
            fields=[("digest", models.CharField(max_length=64, primary_key=True, serialize=False))],
        ),
        migrations.CreateModel(
            name="KeyReference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pattern", models.TextField()),
                ("prefix", models.TextField(db_index=True)),
                ("parts", models.JSONField()),
                (
                    "reference_set",
                    models.ForeignKey(
                        on_delete=PROTECT, related_name="keys", to="mappings.referenceset"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SecretContent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("valid_from", models.DateTimeField()),
                ("valid_to", models.DateTimeField(null=True)),
                ("authorised_by", models.UUIDField()),
                ("ended_by", models.UUIDField(null=True)),
                ("namespace", models.CharField(max_length=63)),
                ("secret_name", models.CharField(max_length=253)),
                ("key_space", models.TextField()),
                ("retained_copy", models.BooleanField(default=False)),
                ("gone_at", models.DateTimeField(null=True)),
                (
                    "fate",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("replaced", "Replaced"),
                            ("deleted", "Deleted"),
                            ("never-written", "Never Written"),
                            ("attested", "Attested"),
                        ],
                        max_length=16,
                    ),
                ),
                ("attested_by", models.CharField(blank=True, max_length=150)),
                (
                    "backend",
                    models.ForeignKey(
                        on_delete=PROTECT, related_name="contents", to="fleet.backend"
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=PROTECT, related_name="+", to="fleet.cluster"
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=PROTECT, related_name="contents", to="mappings.delivery"
                    ),
                ),
                (
                    "references",
                    models.ForeignKey(
                        on_delete=PROTECT, related_name="contents", to="mappings.referenceset"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["cluster", "secret_name", "namespace"], name="contents_by_secret"
                    ),
                    models.Index(
                        condition=models.Q(("retained_copy", True)),
                        fields=["id"],
                        name="retained_contents",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Exposure",
            fields=[],
            options={"proxy": True, "indexes": [], "constraints": []},
            bases=("mappings.secretcontent",),
        ),
        never_deleted("mappings_secretcontent"),
        never_deleted("mappings_keyreference"),
    ]
