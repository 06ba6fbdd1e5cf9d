from django.db import migrations, models

import schedapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0008_overlap_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="CeleryWorker",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("seen_at", schedapp.models.fields.EpochMicrosField()),
                ("alive", models.BooleanField()),
                ("status", schedapp.models.fields.JsonField()),
            ],
        ),
        migrations.CreateModel(
            name="CeleryReport",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt_id", models.BigIntegerField(db_index=True)),
                ("task_id", models.TextField()),
                ("at", schedapp.models.fields.EpochMicrosField()),
                ("event", models.TextField()),
                ("sealed", models.TextField()),
                ("handed_over", models.BooleanField(db_default=False)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("handed_over", False)), fields=["attempt_id"], name="celery_report_new"
                    )
                ],
            },
        ),
    ]
