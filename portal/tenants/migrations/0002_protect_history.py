from django.db import migrations

from portal.triggers import never_deleted


class Migration(migrations.Migration):
    dependencies = [("tenants", "0001_initial")]

    operations = [
        never_deleted("tenants_membership"),
        never_deleted("tenants_namespacegrant"),
        never_deleted("tenants_keygrant"),
    ]
