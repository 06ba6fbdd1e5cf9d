import django.db.models.deletion
from django.db import migrations, models

import schedapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0010_events"),
    ]

    operations = [
        migrations.AddField(
            model_name="backfill",
            name="downstream",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="downstream",
            field=models.TextField(null=True),
        ),
        migrations.CreateModel(
            name="Follow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("state", models.TextField()),
                (
                    "job",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="schedapp.job"),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="follows",
                        to="schedapp.trigger",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("trigger", "job"), name="follow_once")],
            },
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempts", schedapp.models.fields.JsonField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="causes", to="schedapp.run"
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="schedapp.trigger",
                    ),
                ),
                (
                    "upstream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="handovers", to="schedapp.run"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("run", None)), fields=["trigger"], name="handover_waiting")
                ],
            },
        ),
    ]
