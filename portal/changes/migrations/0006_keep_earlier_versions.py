import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("changes", "0005_find_break_glass"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChangeVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("plan_digest", models.CharField(max_length=64)),
                ("content", models.JSONField()),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="changes.change",
                    ),
                ),
            ],
        ),
    ]
