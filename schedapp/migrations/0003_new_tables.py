"""Adds tables, and the columns that refer to them."""

from django.conf import settings
from django.db import migrations, models

from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.watch import new_version


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0002_new_columns"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            "AskedApproval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt_id", models.BigIntegerField(unique=True)),
            ],
        ),
        migrations.CreateModel(
            "CeleryReport",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt_id", models.BigIntegerField(db_index=True)),
                ("task_id", models.TextField()),
                ("at", EpochMicrosField()),
                ("event", models.TextField()),
                ("sealed", models.TextField()),
                ("handed_over", models.BooleanField(db_default=False)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("handed_over", False)), fields=["attempt_id"], name="celery_report_new"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            "CeleryWorker",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("seen_at", EpochMicrosField()),
                ("alive", models.BooleanField()),
                ("status", JsonField()),
            ],
        ),
        migrations.CreateModel(
            "DailySummary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.IntegerField(db_index=True)),
                ("revision", models.IntegerField()),
                ("succeeded", models.IntegerField()),
                ("failed", models.IntegerField()),
                ("missed", models.BooleanField()),
                ("durations", models.TextField()),
                ("lateness", models.TextField()),
                ("peak_memory", models.BigIntegerField(null=True)),
                ("last_success_at", EpochMicrosField(null=True)),
                (
                    "job",
                    models.ForeignKey(db_index=False, on_delete=models.CASCADE, related_name="+", to="schedapp.job"),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("job", "day", "revision"), name="summary_once")]},
        ),
        migrations.CreateModel(
            "DeadlineWatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", EpochMicrosField()),
                ("judged_until", EpochMicrosField()),
                ("next_at", EpochMicrosField(db_index=True)),
                (
                    "trigger",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="deadline_watch", to="schedapp.trigger"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            "FanOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.TextField()),
                ("attempt_id", models.BigIntegerField()),
                ("total", models.IntegerField()),
                ("digest", models.TextField()),
                ("reached", models.IntegerField(db_default=0)),
                ("under_way", models.IntegerField(db_default=0)),
                ("settings", JsonField()),
                ("endings", JsonField(default=dict)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="fan_outs", to="schedapp.run"
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("run", "step"), name="fan_out_once")]},
        ),
        migrations.CreateModel(
            "Follow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("state", models.TextField()),
                ("job", models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="schedapp.job")),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False, on_delete=models.PROTECT, related_name="follows", to="schedapp.trigger"
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("trigger", "job"), name="follow_once")]},
        ),
        migrations.CreateModel(
            "Grant",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="schedapp_grant",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("role", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            "Handover",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempts", JsonField(null=True)),
                (
                    "run",
                    models.ForeignKey(null=True, on_delete=models.CASCADE, related_name="causes", to="schedapp.run"),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False, on_delete=models.PROTECT, related_name="+", to="schedapp.trigger"
                    ),
                ),
                ("upstream", models.ForeignKey(on_delete=models.CASCADE, related_name="handovers", to="schedapp.run")),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("run", None)), fields=["trigger"], name="handover_waiting")
                ]
            },
        ),
        migrations.CreateModel(
            "ItemBatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("items", JsonField()),
                ("sealed_items", models.TextField(null=True)),
                (
                    "fan_out",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="batches", to="schedapp.fanout"
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("fan_out", "number"), name="item_batch_number")]},
        ),
        migrations.CreateModel(
            "JobLabel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("value", models.TextField()),
                ("job", models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="schedapp.job")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["key"], name="job_label_by_key"),
                    models.Index(fields=["job", "value"], name="job_label_by_value"),
                ]
            },
        ),
        migrations.CreateModel(
            "Team",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("uses_shared_workers", models.BooleanField(default=False)),
                ("groups", JsonField(default=dict)),
                ("deleted_at", EpochMicrosField(null=True)),
            ],
        ),
        migrations.CreateModel(
            "Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.TextField()),
                ("from_provider", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="schedapp_memberships", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="memberships",
                        to="schedapp.team",
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("team", "user"), name="membership_once")]},
        ),
        migrations.CreateModel(
            "PendingEdit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("definition", JsonField(null=True)),
                ("actor", models.TextField()),
                ("asked_at", EpochMicrosField(db_index=True)),
                (
                    "job",
                    models.ForeignKey(db_index=False, on_delete=models.PROTECT, related_name="+", to="schedapp.job"),
                ),
            ],
            options={"indexes": [models.Index(fields=["job", "name"], name="pending_edit_by_trigger")]},
        ),
        migrations.CreateModel(
            "PingAddress",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=models.PROTECT,
                        primary_key=True,
                        related_name="ping_address",
                        serialize=False,
                        to="schedapp.job",
                    ),
                ),
                ("digest", models.TextField(unique=True)),
                ("encrypted", models.TextField()),
                ("reported_at", EpochMicrosField(null=True)),
                ("last_report", models.TextField(default="")),
                ("stray_at", EpochMicrosField(null=True)),
            ],
        ),
        migrations.CreateModel(
            "Reference",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("code", "Code"),
                            ("pool", "Pool"),
                            ("secret", "Secret"),
                            ("job", "Job"),
                            ("channel", "Channel"),
                        ]
                    ),
                ),
                ("name", models.TextField()),
                (
                    "revision",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="references", to="schedapp.jobrevision"),
                ),
            ],
            options={"indexes": [models.Index(fields=["kind", "name"], name="reference_by_name")]},
        ),
        migrations.CreateModel(
            "Watch",
            fields=[
                (
                    "trigger",
                    models.OneToOneField(
                        on_delete=models.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="schedapp.trigger",
                    ),
                ),
                ("since", EpochMicrosField()),
                ("worker", models.TextField(default="")),
                ("can_read", models.BooleanField(default=False)),
                ("problem", models.TextField(default="")),
                ("failing_since", EpochMicrosField(null=True)),
                ("version", models.TextField(default=new_version)),
            ],
        ),
        migrations.CreateModel(
            "SeenFile",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("path", models.TextField()),
                ("size", models.BigIntegerField()),
                ("mtime", models.FloatField()),
                ("ctime", models.FloatField()),
                (
                    "state",
                    models.TextField(
                        choices=[("existing", "Existing"), ("accepted", "Accepted"), ("handled", "Handled")]
                    ),
                ),
                ("gone_at", EpochMicrosField(null=True)),
                ("watch", models.ForeignKey(on_delete=models.CASCADE, related_name="files", to="schedapp.watch")),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "existing")), fields=["watch", "gone_at"], name="file_existing"
                    )
                ]
            },
        ),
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
            "TokenWorker",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("digest", models.TextField(unique=True)),
                ("queues", JsonField(default=list)),
                ("created_at", EpochMicrosField()),
                ("revoked_at", EpochMicrosField(null=True)),
                ("refusal", models.TextField(default="")),
                ("alerted_at", EpochMicrosField(null=True)),
                (
                    "team",
                    models.ForeignKey(null=True, on_delete=models.CASCADE, related_name="workers", to="schedapp.team"),
                ),
            ],
        ),
        migrations.CreateModel(
            "Trend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.TextField()),
                ("headline", models.TextField()),
                ("cause", models.TextField()),
                ("job_version", models.IntegerField()),
                ("judged_at", EpochMicrosField()),
                ("job", models.ForeignKey(on_delete=models.CASCADE, related_name="trends", to="schedapp.job")),
            ],
        ),
        migrations.CreateModel(
            "Webhook",
            fields=[
                (
                    "trigger",
                    models.OneToOneField(
                        on_delete=models.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="schedapp.trigger",
                    ),
                ),
                ("digest", models.TextField(unique=True)),
                ("encrypted", models.TextField()),
                ("refused_at", EpochMicrosField(null=True)),
                ("refusal", models.TextField(default="")),
            ],
        ),
        migrations.AddField(
            "channel",
            "team",
            models.ForeignKey(null=True, on_delete=models.PROTECT, related_name="channels", to="schedapp.team"),
        ),
        migrations.AddField(
            "job",
            "team",
            models.ForeignKey(null=True, on_delete=models.PROTECT, related_name="jobs", to="schedapp.team"),
        ),
        migrations.AddField(
            "process",
            "team",
            models.ForeignKey(
                db_index=False, null=True, on_delete=models.CASCADE, related_name="+", to="schedapp.team"
            ),
        ),
        migrations.AddField(
            "secret",
            "team",
            models.ForeignKey(null=True, on_delete=models.PROTECT, related_name="secrets", to="schedapp.team"),
        ),
        migrations.AddField(
            "token",
            "team",
            models.ForeignKey(
                db_constraint=False, null=True, on_delete=models.DO_NOTHING, related_name="tokens", to="schedapp.team"
            ),
        ),
        migrations.AddField(
            "process",
            "token_worker",
            models.ForeignKey(null=True, on_delete=models.CASCADE, related_name="processes", to="schedapp.tokenworker"),
        ),
    ]
