from django.db import migrations

import schedapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0014_webhooks_and_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="watch",
            name="failing_since",
            field=schedapp.models.fields.EpochMicrosField(null=True),
        ),
    ]
