from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("changes", "0004_name_approvers"),
        ("tenants", "0003_roles_from_groups"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="change",
            index=models.Index(
                condition=models.Q(("break_glass_at__isnull", False)),
                fields=["break_glass_at"],
                name="changes_by_break_glass",
            ),
        ),
    ]
