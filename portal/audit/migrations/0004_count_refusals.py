from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0003_count_failures"),
    ]

    operations = [
        migrations.CreateModel(
            name="RefusalCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField()),
                ("caller", models.TextField()),
                ("key", models.CharField(max_length=64)),
                ("event", models.TextField()),
                ("repeats", models.BigIntegerField(default=0)),
            ],
        ),
    ]
