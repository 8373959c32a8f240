import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from portal.triggers import never_deleted


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0002_protect_history"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="GroupRole",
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
                ("group", models.CharField(db_column="group_name", db_index=True, max_length=255)),
                ("role", models.CharField(max_length=32)),
                ("ends_at", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ServiceAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63)),
                ("role", models.CharField(max_length=32)),
                ("description", models.CharField(blank=True, max_length=500)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="membership",
            name="one_current_membership",
        ),
        migrations.AddField(
            model_name="membership",
            name="ends_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="membership",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="membership",
            name="group",
            field=models.CharField(blank=True, db_column="group_name", default="", max_length=255),
        ),
        migrations.AddField(
            model_name="membership",
            name="origin",
            field=models.CharField(
                choices=[
                    ("direct", "Direct"),
                    ("administration", "Administration"),
                    ("group", "Group"),
                    ("service-account", "Service Account"),
                ],
                default="direct",
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_to", None)),
                fields=("tenant", "user", "group"),
                name="one_current_membership",
            ),
        ),
        migrations.AddField(
            model_name="grouprole",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="group_roles",
                to="tenants.tenant",
            ),
        ),
        migrations.AddField(
            model_name="serviceaccount",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="service_accounts",
                to="tenants.tenant",
            ),
        ),
        migrations.AddField(
            model_name="serviceaccount",
            name="user",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="service_account",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        never_deleted("tenants_membership"),
        never_deleted("tenants_grouprole"),
    ]
