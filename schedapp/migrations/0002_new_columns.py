"""Adds tables and columns. 0003 fills them, since PostgreSQL may refuse to mix the two kinds of change."""

from django.db import migrations, models

from schedapp.models.fields import EpochMicrosField, JsonField

_REFERENCE_KINDS = [("code", "Code"), ("pool", "Pool"), ("secret", "Secret"), ("job", "Job"), ("channel", "Channel")]
_PAUSE_CAUSES = [
    ("paused", "Paused"),
    ("skipped_by_hand", "Skipped By Hand"),
    ("maintenance", "Maintenance"),
    ("suspended", "Suspended"),
    ("already_ran", "Already Ran"),
]


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0001_initial")]

    operations = [
        migrations.AddField("attempt", "adopted_by", models.TextField(null=True)),
        migrations.AddField("attempt", "give_up_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "unserved_since", EpochMicrosField(null=True)),
        migrations.AddField("run", "requeued_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "marked_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "worked", models.BigIntegerField(null=True)),
        migrations.AddField("backfill", "former_runs", JsonField(default=dict)),
        migrations.AddField("alert", "settled", JsonField(default=dict)),
        migrations.AddField("event", "by_hand", models.BooleanField(default=False)),
        migrations.AddIndex(
            "event", models.Index(fields=["id"], condition=models.Q(by_hand=True), name="event_by_hand")
        ),
        migrations.AddField("job", "former_names", JsonField(default=list)),
        migrations.AddField("trigger", "former_names", JsonField(default=list)),
        migrations.AddField("schedule", "former_names", JsonField(default=list)),
        migrations.AddField("calendar", "former_names", JsonField(default=list)),
        migrations.AddField("pool", "former_names", JsonField(default=list)),
        migrations.AddField("incident", "channel", models.TextField(default="")),
        migrations.AddField("jobrevision", "has_alert_limits", models.BooleanField(default=False)),
        migrations.AddField("jobrevision", "alerts_on_output", models.BooleanField(default=False)),
        migrations.AddField("schedule", "timezone", models.TextField(default="UTC")),
        migrations.AddField("schedule", "search_text", models.TextField(default="")),
        migrations.AddField(
            "pause",
            "missing_schedule",
            models.ForeignKey("schedapp.schedule", models.PROTECT, null=True, related_name="+", db_index=False),
        ),
        migrations.AddField("pause", "missing_source", models.TextField(default="")),
        migrations.AlterField("pause", "cause", models.TextField(choices=_PAUSE_CAUSES)),
        migrations.CreateModel(
            "Submission",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField(unique=True)),
                ("received_at", EpochMicrosField()),
                ("answer", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            "Reference",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.ForeignKey("schedapp.jobrevision", models.CASCADE, related_name="references")),
                ("kind", models.TextField(choices=_REFERENCE_KINDS)),
                ("name", models.TextField()),
            ],
            options={"indexes": [models.Index(fields=["kind", "name"], name="reference_by_name")]},
        ),
        migrations.CreateModel(
            "JobLabel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job", models.ForeignKey("schedapp.job", models.PROTECT, related_name="+")),
                ("key", models.TextField()),
                ("value", models.TextField()),
            ],
            options={"indexes": [models.Index(fields=["key"], name="job_label_by_key")]},
        ),
    ]
