from django.db import migrations, models

from portal.triggers import never_deleted


class Migration(migrations.Migration):
    dependencies = [
        ("changes", "0006_keep_earlier_versions"),
    ]

    operations = [
        migrations.AddField(
            model_name="change",
            name="plan_is_outdated",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                condition=models.Q(("kind", "Mapping"), _negated=True),
                fields=["id"],
                name="platform_revisions",
            ),
        ),
        never_deleted("changes_change"),
    ]
