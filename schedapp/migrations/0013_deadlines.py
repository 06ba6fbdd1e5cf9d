from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import schedapp.models.fields


def tell_channels(apps: Any, schema_editor: Any) -> None:
    """Whoever hears of failures hears of missed deadlines and of approvals too, as a new channel would."""
    for channel in apps.get_model("schedapp", "Channel").objects.using(schema_editor.connection.alias):
        if "failed" in channel.on:
            channel.on += ["deadline", "approval"]
            channel.save(update_fields=["on"])


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0012_fan_out"),
    ]

    operations = [
        migrations.CreateModel(
            name="AskedApproval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt_id", models.BigIntegerField(unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="DeadlineWatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", schedapp.models.fields.EpochMicrosField()),
                ("judged_until", schedapp.models.fields.EpochMicrosField()),
                ("next_at", schedapp.models.fields.EpochMicrosField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="jobrevision",
            name="alerts_on_success",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="jobrevision",
            name="run_timeout",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="times_out_at",
            field=schedapp.models.fields.EpochMicrosField(null=True),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("times_out_at__isnull", False)), fields=["times_out_at"], name="run_times_out"
            ),
        ),
        migrations.AddField(
            model_name="deadlinewatch",
            name="trigger",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="deadline_watch", to="schedapp.trigger"
            ),
        ),
        migrations.RunPython(tell_channels, migrations.RunPython.noop),
    ]
