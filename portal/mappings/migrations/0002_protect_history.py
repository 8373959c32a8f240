from django.db import migrations

from portal.triggers import never_deleted


class Migration(migrations.Migration):
    dependencies = [("mappings", "0001_initial")]

    operations = [never_deleted("mappings_exposure")]
