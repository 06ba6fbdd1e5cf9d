"""Changes the tables of 0.1.0. 0004 fills them, since PostgreSQL may refuse to mix the two kinds of change."""

from typing import Any

from django.conf import settings
from django.db import migrations, models

from schedapp.models.fields import EpochMicrosField, JsonField


class RemoveBeforeAdding(migrations.RemoveConstraint):
    """SQLite copies the whole table for each change to a constraint, and adding the new one drops the old."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0001_initial"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        RemoveBeforeAdding("attempt", "attempt_number"),
        RemoveBeforeAdding("run", "run_is_manual_or_on_schedule"),
        migrations.AddField("alert", "settled", JsonField(default=dict)),
        migrations.AddField("alert", "team_id", models.BigIntegerField(null=True)),
        migrations.AddField("attempt", "adopted_by", models.TextField(null=True)),
        migrations.AddField("attempt", "give_up_at", EpochMicrosField(null=True)),
        migrations.AddField("attempt", "item", models.IntegerField(db_default=0)),
        migrations.AddField("attempt", "item_value", JsonField(null=True)),
        migrations.AddField("attempt", "peak_memory", models.BigIntegerField(null=True)),
        migrations.AddField("backfill", "downstream", models.BooleanField(db_default=False, default=False)),
        migrations.AddField("backfill", "former_runs", JsonField(default=dict)),
        migrations.AddField("calendar", "former_names", JsonField(default=list)),
        migrations.AddField("channel", "digest", models.TextField(db_default="", default="")),
        migrations.AddField("channel", "digest_due_at", EpochMicrosField(null=True)),
        migrations.AddField("event", "by_hand", models.BooleanField(default=False)),
        migrations.AddField("event", "team_id", models.BigIntegerField(null=True)),
        migrations.AddField("incident", "channel", models.TextField(default="")),
        migrations.AddField("job", "external", models.BooleanField(db_default=False, default=False)),
        migrations.AddField("job", "former_names", JsonField(default=list)),
        migrations.AddField("jobrevision", "alerts_on_output", models.BooleanField(default=False)),
        migrations.AddField("jobrevision", "alerts_on_success", models.BooleanField(db_default=False, default=False)),
        migrations.AddField(
            "jobrevision", "commit", models.TextField(db_column="git_commit", db_default="", default="")
        ),
        migrations.AddField("jobrevision", "has_alert_limits", models.BooleanField(default=False)),
        migrations.AddField("jobrevision", "run_timeout", models.FloatField(null=True)),
        migrations.AddField("jobrevision", "team_id", models.BigIntegerField(null=True)),
        migrations.AddField(
            "pause",
            "missing_schedule",
            models.ForeignKey(
                db_index=False, null=True, on_delete=models.PROTECT, related_name="+", to="schedapp.schedule"
            ),
        ),
        migrations.AddField("pause", "missing_source", models.TextField(default="")),
        migrations.AddField("pool", "former_names", JsonField(default=list)),
        migrations.AddField("process", "last_request", models.BigIntegerField(db_default=0)),
        migrations.AddField("process", "version", models.TextField(db_default="")),
        migrations.AddField("run", "downstream", models.TextField(null=True)),
        migrations.AddField("run", "key", models.TextField(null=True)),
        migrations.AddField("run", "marked_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "requeued_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "times_out_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "unserved_since", EpochMicrosField(null=True)),
        migrations.AddField("run", "worked", models.BigIntegerField(null=True)),
        migrations.AddField("schedule", "former_names", JsonField(default=list)),
        migrations.AddField("schedule", "search_text", models.TextField(default="")),
        migrations.AddField("schedule", "timezone", models.TextField(default="UTC")),
        migrations.AddField("trigger", "automation", models.TextField(db_default="schedule", default="schedule")),
        migrations.AddField("trigger", "former_names", JsonField(default=list)),
        migrations.AddField("trigger", "pinned", models.BooleanField(db_default=False, default=False)),
        migrations.AlterField(
            "feed",
            "owner",
            models.ForeignKey(
                null=True, on_delete=models.CASCADE, related_name="schedapp_feeds", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AlterField(
            "identity",
            "user",
            models.ForeignKey(
                on_delete=models.CASCADE, related_name="schedapp_identities", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AlterField(
            "pause",
            "cause",
            models.TextField(
                choices=[
                    ("paused", "Paused"),
                    ("skipped_by_hand", "Skipped By Hand"),
                    ("maintenance", "Maintenance"),
                    ("suspended", "Suspended"),
                    ("already_ran", "Already Ran"),
                ]
            ),
        ),
        migrations.AlterField(
            "run",
            "kind",
            models.TextField(
                choices=[
                    ("scheduled", "Scheduled"),
                    ("manual", "Manual"),
                    ("backfill", "Backfill"),
                    ("skip", "Skip"),
                    ("task", "Task"),
                    ("event", "Event"),
                ]
            ),
        ),
        migrations.AlterField(
            "token",
            "user",
            models.ForeignKey(on_delete=models.CASCADE, related_name="schedapp_tokens", to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddConstraint(
            "attempt", models.UniqueConstraint(fields=("run", "item", "step", "number"), name="attempt_number")
        ),
        migrations.AddConstraint(
            "run",
            models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        models.Q(("kind", "manual"), ("kind", "task"), ("kind", "event"), _connector="OR"),
                        ("on_schedule", None),
                    ),
                    models.Q(
                        models.Q(("kind", "manual"), _negated=True),
                        ("on_schedule", True),
                        ("on_schedule__isnull", False),
                        ("trigger__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="run_is_manual_or_on_schedule",
            ),
        ),
        # Last, since SQLite builds a table's indexes again each time that it copies the table.
        migrations.AddConstraint(
            "run",
            models.UniqueConstraint(condition=models.Q(("key__isnull", False)), fields=("job", "key"), name="run_key"),
        ),
        migrations.AddIndex(
            "attempt",
            models.Index(
                condition=models.Q(("current", True), ("item__gt", 0)),
                fields=["run", "step", "state", "item"],
                name="attempt_items",
            ),
        ),
        migrations.AddIndex(
            "event", models.Index(condition=models.Q(("by_hand", True)), fields=["id"], name="event_by_hand")
        ),
        migrations.AddIndex(
            "run",
            models.Index(
                condition=models.Q(("kind", "scheduled"), ("state__in", ["queued", "running"])),
                fields=["trigger"],
                name="run_overlapping",
            ),
        ),
        migrations.AddIndex(
            "run", models.Index(condition=models.Q(("kind", "task")), fields=["scheduled_for"], name="run_task_calls")
        ),
        migrations.AddIndex(
            "run", models.Index(condition=models.Q(("held", "time")), fields=["scheduled_for"], name="run_delayed")
        ),
        migrations.AddIndex(
            "run",
            models.Index(
                condition=models.Q(("times_out_at__isnull", False)), fields=["times_out_at"], name="run_times_out"
            ),
        ),
    ]
