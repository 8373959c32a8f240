from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="adoption",
            name="draft",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="adoption",
            name="dry_run",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="adoption",
            name="state",
            field=models.CharField(
                choices=[
                    ("reading", "Reading"),
                    ("planned", "Planned"),
                    ("proposed", "Proposed"),
                    ("refused", "Refused"),
                ],
                default="reading",
                max_length=16,
            ),
        ),
    ]
