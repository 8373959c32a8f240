from django.db import migrations

from portal.triggers import never_deleted


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]

    operations = [never_deleted("accounts_installationrole"), never_deleted("accounts_token")]
