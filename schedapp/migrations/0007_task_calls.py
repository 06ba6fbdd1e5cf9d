from typing import Any

from django.db import migrations, models


class RemoveBeforeAdding(migrations.RemoveConstraint):
    """SQLite copies the whole table for each change to a constraint, and adding the new one drops the old."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0006_pinned_triggers"),
    ]

    operations = [
        RemoveBeforeAdding(
            model_name="run",
            name="run_is_manual_or_on_schedule",
        ),
        migrations.RunSQL(
            migrations.RunSQL.noop,
            "UPDATE schedapp_run SET kind = 'manual' WHERE kind = 'task'",
        ),
        migrations.AlterField(
            model_name="run",
            name="kind",
            field=models.TextField(
                choices=[
                    ("scheduled", "Scheduled"),
                    ("manual", "Manual"),
                    ("backfill", "Backfill"),
                    ("skip", "Skip"),
                    ("task", "Task"),
                ]
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("kind", "task")), fields=["scheduled_for"], name="run_task_calls"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(models.Q(("kind", "manual"), ("kind", "task"), _connector="OR"), ("on_schedule", None)),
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
    ]
