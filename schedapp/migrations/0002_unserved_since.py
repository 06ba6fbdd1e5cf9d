from django.db import migrations

import schedapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0002_adoption"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="unserved_since",
            field=schedapp.models.fields.TimeField(null=True),
        ),
    ]
