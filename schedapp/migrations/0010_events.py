from importlib import import_module

from django.db import migrations, models

RemoveBeforeAdding = import_module("schedapp.migrations.0007_task_calls").RemoveBeforeAdding


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0009_celery_reports"),
    ]

    operations = [
        RemoveBeforeAdding(
            model_name="run",
            name="run_is_manual_or_on_schedule",
        ),
        migrations.RunSQL(migrations.RunSQL.noop, "UPDATE schedapp_run SET kind = 'manual' WHERE kind = 'event'"),
        migrations.AddField(
            model_name="trigger",
            name="automation",
            field=models.TextField(db_default="schedule", default="schedule"),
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
                    ("event", "Event"),
                ]
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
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
    ]
