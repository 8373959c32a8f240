import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleet", "0002_name_installation"),
        ("tenants", "0002_protect_history"),
    ]

    operations = [
        migrations.CreateModel(
            name="Removal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("change_id", models.UUIDField()),
                ("secret", models.CharField(max_length=8)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Mapping",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                ("document", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removed_at", models.DateTimeField(null=True)),
                ("name", models.CharField(max_length=253)),
                (
                    "backend",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="mappings",
                        to="fleet.backend",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="mappings",
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HeldObject",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("namespace", models.CharField(max_length=63)),
                ("name", models.CharField(max_length=253)),
                ("uid", models.CharField(max_length=64)),
                ("secret_name", models.CharField(max_length=253)),
                ("creation_policy", models.CharField(max_length=16)),
                ("revision", models.PositiveIntegerField()),
                ("found_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="held_objects",
                        to="fleet.cluster",
                    ),
                ),
                (
                    "removal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="held_objects",
                        to="mappings.removal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(max_length=63)),
                ("name", models.CharField(max_length=253)),
                ("version", models.PositiveIntegerField(default=0)),
                ("change_id", models.UUIDField(db_index=True)),
                ("revision", models.PositiveIntegerField()),
                ("key_space", models.TextField()),
                ("keys", models.JSONField()),
                ("secret_name", models.CharField(max_length=253)),
                ("spec", models.JSONField()),
                ("digest", models.CharField(max_length=64)),
                ("granted", models.BooleanField(default=True)),
                ("selected", models.BooleanField(default=True)),
                ("contested", models.BooleanField(default=False)),
                ("doomed_secrets", models.JSONField(default=list)),
                ("refresh", models.CharField(blank=True, max_length=32)),
                ("refresh_requested_at", models.DateTimeField(null=True)),
                ("overwrite", models.CharField(blank=True, max_length=128)),
                ("uid", models.CharField(blank=True, max_length=64)),
                ("written_revision", models.PositiveIntegerField(default=0)),
                ("written_digest", models.CharField(blank=True, max_length=64)),
                ("stored_digest", models.CharField(blank=True, max_length=64)),
                ("written_version", models.CharField(blank=True, max_length=64)),
                ("written_at", models.DateTimeField(null=True)),
                ("divergence", models.CharField(blank=True, max_length=128)),
                ("confirmed_refresh", models.CharField(blank=True, max_length=32)),
                ("refresh_confirmed_at", models.DateTimeField(null=True)),
                ("synced_policy", models.CharField(blank=True, max_length=16)),
                ("owned_secrets", models.JSONField(default=list)),
                ("frozen_secret", models.TextField(blank=True)),
                ("deleting_policy", models.CharField(blank=True, max_length=16)),
                ("state", models.CharField(default="pending", max_length=16)),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("detail", models.TextField(blank=True)),
                ("state_since", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "backend",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="fleet.backend",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="fleet.cluster",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="tenants.tenant",
                    ),
                ),
                (
                    "mapping",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="mappings.mapping",
                    ),
                ),
                (
                    "removal",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="mappings.removal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.CharField(max_length=16)),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("count", models.PositiveIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tallies",
                        to="fleet.cluster",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tallies",
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Transition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("time", models.DateTimeField()),
                ("revision", models.PositiveIntegerField()),
                ("state", models.CharField(max_length=16)),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("detail", models.TextField(blank=True)),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="transitions",
                        to="mappings.delivery",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Exposure",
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
                ("key_space", models.TextField()),
                ("key", models.TextField(db_index=True)),
                ("secret_name", models.CharField(max_length=253)),
                ("retained_copy", models.BooleanField(default=False)),
                (
                    "backend",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="exposures",
                        to="fleet.backend",
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="exposures",
                        to="mappings.delivery",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("retained_copy", True)),
                        fields=["id"],
                        name="retained_copies",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="mapping",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="one_mapping_name"),
        ),
        migrations.AddConstraint(
            model_name="heldobject",
            constraint=models.UniqueConstraint(fields=("cluster", "uid"), name="one_held_object"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("ended_at", None)),
                fields=["cluster", "tenant", "state", "cause"],
                name="to_tally",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["state", "mapping"], name="deliveries_by_state"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["cause", "tenant"], name="deliveries_by_cause"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["secret_name"], name="deliveries_by_secret"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["name"], name="deliveries_by_name"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("contested", True)),
                fields=["mapping"],
                name="contested_deliveries",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None), ("removal", None)),
                fields=("mapping", "cluster", "namespace"),
                name="one_wanted_delivery",
            ),
        ),
    ]
