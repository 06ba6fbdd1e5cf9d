from django.db import migrations, models

import schedapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0007_alert_recipients"),
    ]

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField(unique=True)),
                ("received_at", schedapp.models.fields.EpochMicrosField()),
                ("answer", models.TextField(default="")),
            ],
        ),
    ]
