import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("changes", "0002_protect_history"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="approval",
            name="approve_once",
        ),
        migrations.AddField(
            model_name="change",
            name="approved_by",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="change",
            name="break_glass_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="change",
            name="break_glass_by",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="change",
            name="break_glass_reason",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="change",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="change",
            name="flags",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="change",
            name="handover",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="change",
            name="issuer",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="change",
            name="review_note",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="change",
            name="reviewed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="change",
            name="reviewed_by",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="change",
            name="revised_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="change",
            name="ticket",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="comment",
            name="requests_changes",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="change",
            name="state",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("committed", "Committed"),
                    ("rejected", "Rejected"),
                    ("withdrawn", "Withdrawn"),
                    ("conflict", "Conflict"),
                    ("expired", "Expired"),
                    ("planned", "Planned"),
                    ("unchanged", "Unchanged"),
                ],
                max_length=16,
            ),
        ),
    ]
