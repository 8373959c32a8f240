from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0002_start_chain"),
    ]

    operations = [
        migrations.CreateModel(
            name="FailureCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField()),
                ("action", models.TextField()),
                ("object_name", models.TextField(blank=True)),
                ("source_address", models.TextField(null=True)),
                ("repeats", models.BigIntegerField(default=0)),
            ],
        ),
    ]
