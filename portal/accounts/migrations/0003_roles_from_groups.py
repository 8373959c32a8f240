import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from portal.triggers import never_deleted


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_protect_history"),
    ]

    operations = [
        migrations.CreateModel(
            name="AdministrationState",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("two_person", models.BooleanField(default=False)),
                ("members", models.JSONField(default=list)),
                ("groups", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="GroupMembership",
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
                ("expires_at", models.DateTimeField(null=True)),
                ("group", models.CharField(db_column="group_name", db_index=True, max_length=255)),
                ("is_local", models.BooleanField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="installationrole",
            name="one_current_installation_role",
        ),
        migrations.AddField(
            model_name="installationrole",
            name="ends_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="installationrole",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="installationrole",
            name="group",
            field=models.CharField(blank=True, db_column="group_name", default="", max_length=255),
        ),
        migrations.AddField(
            model_name="installationrole",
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
        migrations.AddField(
            model_name="token",
            name="issuer",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="issued_tokens",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="read_only",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="user",
            name="deactivated_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="email",
            field=models.EmailField(blank=True, default="", max_length=254),
        ),
        migrations.AddField(
            model_name="user",
            name="is_service_account",
            field=models.BooleanField(default=False),
        ),
        migrations.AddConstraint(
            model_name="installationrole",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_to", None)),
                fields=("user", "role", "origin", "group"),
                name="one_current_installation_role",
            ),
        ),
        migrations.AddField(
            model_name="groupmembership",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="group_memberships",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddConstraint(
            model_name="groupmembership",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_to", None)),
                fields=("user", "group", "is_local"),
                name="one_current_group_membership",
            ),
        ),
        never_deleted("accounts_installationrole"),
        never_deleted("accounts_token"),
        never_deleted("accounts_groupmembership"),
    ]
