import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import schedapp.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Backfill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.TextField(
                        choices=[("running", "Running"), ("finished", "Finished"), ("cancelled", "Cancelled")],
                        default="running",
                    ),
                ),
                ("timing", schedapp.models.fields.JsonField()),
                ("first_due_at", schedapp.models.fields.TimeField()),
                ("last_due_at", schedapp.models.fields.TimeField()),
                ("next_due_at", schedapp.models.fields.TimeField(null=True)),
                ("reprocess", models.TextField()),
                ("concurrency", models.IntegerField()),
                ("total", models.IntegerField()),
                ("created_at", schedapp.models.fields.TimeField()),
                ("created_by", models.TextField()),
                ("finished_at", schedapp.models.fields.TimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Bundle",
            fields=[
                ("digest", models.TextField(primary_key=True, serialize=False)),
                ("archive", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Calendar",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("source", models.TextField()),
                ("definition", schedapp.models.fields.JsonField()),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("encrypted", models.TextField()),
                ("service", models.TextField()),
                ("labels", schedapp.models.fields.JsonField(default=list)),
                ("default", models.BooleanField(default=False)),
                ("on", schedapp.models.fields.JsonField(default=list)),
                ("created_at", schedapp.models.fields.TimeField()),
                ("busy_until", schedapp.models.fields.TimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("name", models.TextField(unique=True)),
                ("source", models.TextField(db_index=True)),
                ("description", models.TextField(default="")),
                ("labels", schedapp.models.fields.JsonField(default=dict)),
                ("max_active_runs", models.IntegerField(null=True)),
                ("failing", models.BooleanField(default=False)),
                ("version", models.IntegerField(default=1)),
                ("created_at", schedapp.models.fields.TimeField()),
                ("deleted_at", schedapp.models.fields.TimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("source", models.TextField()),
                ("description", models.TextField(default="")),
                ("slots", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("role", models.TextField()),
                ("host", models.TextField()),
                ("pid", models.IntegerField()),
                ("started_at", schedapp.models.fields.TimeField()),
                ("seen_at", schedapp.models.fields.TimeField()),
                ("stopped", models.BooleanField(default=False)),
                ("slots", models.IntegerField(default=0)),
                ("queues", schedapp.models.fields.JsonField(default=list)),
                ("interruptible", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("name", models.TextField(null=True, unique=True)),
                ("source", models.TextField(default="")),
                ("description", models.TextField(default="")),
                ("definition", schedapp.models.fields.JsonField()),
                ("calendars", schedapp.models.fields.JsonField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("encrypted", models.TextField()),
                ("updated_at", schedapp.models.fields.TimeField()),
                ("updated_by", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Setting",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("value", schedapp.models.fields.JsonField()),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.TextField()),
                ("to", schedapp.models.fields.JsonField(default=list)),
                ("occasion", models.TextField()),
                ("job_id", models.BigIntegerField(null=True)),
                ("title", models.TextField()),
                ("body", models.TextField()),
                ("path", models.TextField()),
                ("created_at", schedapp.models.fields.TimeField(db_index=True)),
                (
                    "state",
                    models.TextField(
                        choices=[("pending", "Pending"), ("sent", "Sent"), ("failed", "Failed")], default="pending"
                    ),
                ),
                ("tries", models.IntegerField(default=0)),
                ("next_try_at", schedapp.models.fields.TimeField(null=True)),
                ("sent_at", schedapp.models.fields.TimeField(null=True)),
                ("error", models.TextField(default="")),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "pending")),
                        fields=["channel", "job_id", "id"],
                        name="alert_outbox",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Feed",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("digest", models.TextField(unique=True)),
                ("filter", schedapp.models.fields.JsonField(default=dict)),
                ("created_at", schedapp.models.fields.TimeField()),
                ("created_by", models.TextField()),
                ("revoked_at", schedapp.models.fields.TimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="feeds",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job_id", models.BigIntegerField()),
                ("trigger_id", models.BigIntegerField()),
                ("occasion", models.TextField()),
                ("audience", models.TextField()),
                ("run_id", models.BigIntegerField()),
                ("opened_at", schedapp.models.fields.TimeField()),
                ("last_at", schedapp.models.fields.TimeField()),
                ("told_at", schedapp.models.fields.TimeField()),
                ("count", models.BigIntegerField(default=0)),
                ("recovered_at", schedapp.models.fields.TimeField(null=True)),
                ("probation", models.BigIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("job_id", "occasion", "trigger_id", "audience"), name="incident_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="JobRevision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("plan_digest", models.TextField()),
                ("created_at", schedapp.models.fields.TimeField()),
                ("created_by", models.TextField()),
                ("definition", schedapp.models.fields.JsonField()),
                ("steps", schedapp.models.fields.JsonField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="schedapp.job",
                    ),
                ),
            ],
            options={
                "db_table": "schedapp_revision",
            },
        ),
        migrations.AddField(
            model_name="job",
            name="revision",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="schedapp.jobrevision"
            ),
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.TextField()),
                ("number", models.IntegerField()),
                ("current", models.BooleanField(db_default=True)),
                ("retries_used", models.IntegerField(db_default=0)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("timed_out", "Timed Out"),
                            ("lost", "Lost"),
                            ("upstream_failed", "Upstream Failed"),
                            ("cancelled", "Cancelled"),
                            ("skipped", "Skipped"),
                        ]
                    ),
                ),
                ("reason", models.TextField(db_default="")),
                ("lane", models.TextField()),
                ("rank", models.IntegerField()),
                ("closes_at", models.BigIntegerField(db_default=4611686018427387904)),
                ("not_before", schedapp.models.fields.TimeField(null=True)),
                ("waits_for", models.TextField(db_default="")),
                ("awaits", models.TextField(null=True)),
                ("token", models.BigIntegerField(null=True)),
                ("worker", models.TextField(db_default="")),
                ("lease_until", schedapp.models.fields.TimeField(null=True)),
                ("stop", models.TextField(db_default="")),
                ("queued_at", schedapp.models.fields.TimeField()),
                ("started_at", schedapp.models.fields.TimeField(null=True)),
                ("finished_at", schedapp.models.fields.TimeField(null=True)),
                ("exit_code", models.IntegerField(null=True)),
                ("checks", models.IntegerField(db_default=0)),
                ("cache_key", models.TextField(null=True)),
                ("cached_from_run_id", models.BigIntegerField(null=True)),
                ("handle", schedapp.models.fields.JsonField(null=True)),
                ("links", schedapp.models.fields.JsonField(null=True)),
                ("output", schedapp.models.fields.JsonField(null=True)),
                ("sealed_output", models.TextField(null=True)),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="schedapp.jobrevision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LogChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.BigIntegerField()),
                ("line", models.BigIntegerField()),
                ("stream", models.TextField()),
                ("at", schedapp.models.fields.TimeField()),
                ("data", models.BinaryField()),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="schedapp.attempt",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Noticed",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run_id", models.BigIntegerField()),
                ("finished_at", schedapp.models.fields.TimeField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("finished_at", "run_id"), name="noticed_once")],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("manual", "Manual"),
                            ("backfill", "Backfill"),
                            ("skip", "Skip"),
                        ]
                    ),
                ),
                ("on_schedule", models.BooleanField(null=True)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("skipped", "Skipped"),
                            ("missed", "Missed"),
                        ]
                    ),
                ),
                ("reason", models.TextField(db_default="")),
                ("cause", models.TextField(db_default="")),
                ("other_run_id", models.BigIntegerField(null=True)),
                ("count", models.BigIntegerField(db_default=1)),
                ("scheduled_for", schedapp.models.fields.TimeField()),
                ("interval_start", schedapp.models.fields.TimeField()),
                ("interval_end", schedapp.models.fields.TimeField()),
                ("queued_at", schedapp.models.fields.TimeField()),
                ("expires_at", schedapp.models.fields.TimeField(null=True)),
                ("started_at", schedapp.models.fields.TimeField(null=True)),
                ("finished_at", schedapp.models.fields.TimeField(null=True)),
                ("held", models.TextField(db_default="")),
                ("cancelling", models.BooleanField(db_default=False)),
                ("created_by", models.TextField(db_default="")),
                ("labels", schedapp.models.fields.JsonField(default=dict)),
                ("settings", schedapp.models.fields.JsonField(default=dict)),
                (
                    "backfill",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="schedapp.backfill",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="schedapp.job",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="schedapp.jobrevision",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="run",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="attempts", to="schedapp.run"
            ),
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(default="")),
                ("digest", models.TextField(unique=True)),
                ("created_at", schedapp.models.fields.TimeField()),
                ("expires_at", schedapp.models.fields.TimeField(null=True)),
                ("revoked_at", schedapp.models.fields.TimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("source", models.TextField()),
                ("definition", schedapp.models.fields.JsonField()),
                ("deleted_at", schedapp.models.fields.TimeField(null=True)),
                ("missed", models.TextField()),
                ("overlap", models.TextField()),
                ("max_late", models.BigIntegerField(null=True)),
                ("jitter", models.BigIntegerField(default=0)),
                ("labels", schedapp.models.fields.JsonField(default=dict)),
                ("run_settings", schedapp.models.fields.JsonField(default=dict)),
                ("active", models.BooleanField(default=False)),
                ("resume_at", schedapp.models.fields.TimeField(null=True)),
                ("anchor", models.BigIntegerField(null=True)),
                ("next_due_at", schedapp.models.fields.TimeField(null=True)),
                ("next_fire_at", schedapp.models.fields.TimeField(null=True)),
                ("previous_due_at", schedapp.models.fields.TimeField(null=True)),
                ("recorded_until", schedapp.models.fields.TimeField(null=True)),
                ("pruned_from", schedapp.models.fields.TimeField(null=True)),
                ("pruned_until", schedapp.models.fields.TimeField(null=True)),
                ("fire_count", models.BigIntegerField(default=0)),
                ("catching_up", models.BooleanField(default=False)),
                ("skips_in_a_row", models.IntegerField(default=0)),
                ("failing", models.BooleanField(default=False)),
                ("problem", models.TextField(default="")),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="triggers",
                        to="schedapp.job",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="schedapp.jobrevision",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="triggers", to="schedapp.schedule"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="trigger",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="runs",
                to="schedapp.trigger",
            ),
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.TextField(default="")),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            ("paused", "Paused"),
                            ("skipped_by_hand", "Skipped By Hand"),
                            ("maintenance", "Maintenance"),
                            ("suspended", "Suspended"),
                        ]
                    ),
                ),
                ("reason", models.TextField()),
                ("start", schedapp.models.fields.TimeField()),
                ("end", schedapp.models.fields.TimeField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="pauses", to="schedapp.job"
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pauses",
                        to="schedapp.trigger",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", schedapp.models.fields.TimeField(db_index=True)),
                ("actor", models.TextField()),
                ("door", models.TextField()),
                ("action", models.TextField()),
                ("subject", models.TextField()),
                ("run_id", models.BigIntegerField(db_index=True, null=True)),
                ("before", schedapp.models.fields.JsonField(null=True)),
                ("after", schedapp.models.fields.JsonField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="events", to="schedapp.job"
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="schedapp.trigger",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="backfill",
            name="trigger",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="backfills", to="schedapp.trigger"
            ),
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("issuer", "subject"), name="identity_once")],
            },
        ),
        migrations.AddConstraint(
            model_name="jobrevision",
            constraint=models.UniqueConstraint(fields=("job", "number"), name="revision_number"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(condition=models.Q(("failing", True)), fields=["id"], name="job_failing"),
        ),
        migrations.AddConstraint(
            model_name="logchunk",
            constraint=models.UniqueConstraint(fields=("attempt", "position"), name="chunk_position"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("state", "queued")),
                fields=["lane", "rank", "closes_at", "id"],
                name="attempt_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(condition=models.Q(("state", "waiting")), fields=["not_before"], name="attempt_waiting"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(condition=models.Q(("state", "running")), fields=["lane"], name="attempt_running"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(condition=models.Q(("awaits__isnull", False)), fields=["awaits"], name="attempt_awaits"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("cache_key__isnull", False)),
                fields=["cache_key", "finished_at"],
                name="attempt_cache",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("run", "step", "number"), name="attempt_number"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("finished_at", None),
                        ("lease_until__isnull", False),
                        ("state", "running"),
                        ("token__isnull", False),
                    ),
                    models.Q(
                        ("current", True),
                        ("finished_at", None),
                        ("token", None),
                        models.Q(("state", "queued"), ("state", "waiting"), _connector="OR"),
                    ),
                    models.Q(
                        ("finished_at__isnull", False),
                        ("token", None),
                        models.Q(("state", "running"), _negated=True),
                        models.Q(("state", "queued"), _negated=True),
                        models.Q(("state", "waiting"), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="attempt_claim_fits_state",
            ),
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(condition=models.Q(("catching_up", False)), fields=["next_fire_at"], name="trigger_due"),
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(condition=models.Q(("catching_up", True)), fields=["id"], name="trigger_catching_up"),
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(condition=models.Q(("failing", True)), fields=["id"], name="trigger_failing"),
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(
                condition=models.Q(("resume_at__isnull", False)), fields=["resume_at"], name="trigger_resumes"
            ),
        ),
        migrations.AddConstraint(
            model_name="trigger",
            constraint=models.UniqueConstraint(fields=("job", "name"), name="trigger_name"),
        ),
        migrations.AddConstraint(
            model_name="trigger",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("next_fire_at", None), models.Q(("active", True), ("deleted_at", None)), _connector="OR"
                ),
                name="trigger_fires_only_if_active",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["job", "scheduled_for"], name="run_by_job"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["scheduled_for"], name="run_by_time"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["job", "held", "id"], name="run_unfinished"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("finished_at__isnull", False)), fields=["finished_at"], name="run_finished"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("state", "failed")), fields=["scheduled_for"], name="run_failed"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("kind", "skip")), fields=["trigger", "scheduled_for"], name="run_skips"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("state", "failed"), ("state", "missed"), _connector="OR"),
                fields=["job", "state", "finished_at"],
                name="run_trouble_by_job",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(
                    ("state", "missed"),
                    ("state", "skipped"),
                    ("state", "cancelled"),
                    ("kind", "manual"),
                    ("kind", "backfill"),
                    ("kind", "skip"),
                    _connector="OR",
                ),
                fields=["scheduled_for"],
                name="run_unusual",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("held__gt", "")), fields=["job", "held", "id"], name="run_held"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False)), fields=["expires_at"], name="run_expires"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("backfill__isnull", False)), fields=["backfill", "state"], name="run_by_backfill"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("trigger", "scheduled_for", "on_schedule"), name="run_once"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("kind", "manual"), ("on_schedule", None)),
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
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("finished_at", None), ("started_at", None), ("state", "queued")),
                    models.Q(("finished_at", None), ("started_at__isnull", False), ("state", "running")),
                    models.Q(
                        ("finished_at__isnull", False),
                        models.Q(
                            ("state", "succeeded"),
                            ("state", "failed"),
                            ("state", "cancelled"),
                            ("state", "skipped"),
                            ("state", "missed"),
                            _connector="OR",
                        ),
                    ),
                    _connector="OR",
                ),
                name="run_times_fit_state",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(("count", 1), models.Q(("count__gt", 1), ("kind", "skip")), _connector="OR"),
                name="run_counts_only_as_skip",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(("interval_start__lte", models.F("interval_end"))), name="run_interval_forwards"
            ),
        ),
    ]
