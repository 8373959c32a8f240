from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Histogram",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("counts", models.JSONField(default=dict)),
                ("total", models.FloatField(default=0)),
                ("position", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="KeyCheck",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("ciphertext", models.TextField()),
            ],
        ),
    ]
