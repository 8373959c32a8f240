from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_database_clock")]

    operations = [migrations.AddField("heartbeat", "queues", models.JSONField(null=True))]
