from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("stores", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="managedstore",
            name="relapses",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="managedstore",
            name="repaired_at",
            field=models.DateTimeField(null=True),
        ),
    ]
