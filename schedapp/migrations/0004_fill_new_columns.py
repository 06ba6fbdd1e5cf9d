"""Fills what 0002 and 0003 added, and keeps stored definitions meaning what they did.

It repeats rules that the models also have, because it must do the same however they change later.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db import migrations, models

_EDITS = [
    f"{kind}.{verb}"
    for kind in ("job", "trigger", "schedule", "calendar", "pool")
    for verb in ("created", "updated", "deleted")
]


def each_row(rows: Any) -> Iterator[Any]:
    """Read in batches, since SQLite's `iterator` is not safe from writes to the same table."""
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:500]):
        yield from batch
        last = batch[-1].pk


def give_deadlines_to_running_attempts(apps: Any) -> None:
    # These were started by a release whose jobs die with their worker.
    apps.get_model("schedapp", "Attempt").objects.filter(state="running").update(give_up_at=models.F("lease_until"))


def name_the_shell_of_scripts(apps: Any) -> None:
    """A script with no `interpreter` now stops at its first failure, or runs under its `#!` line."""
    for revision in each_row(apps.get_model("schedapp", "JobRevision").objects.all()):
        written_steps = revision.definition.get("steps") or [revision.definition]
        for step, written in zip(revision.steps, written_steps, strict=True):
            if "\n" in (step.get("shell") or "").strip() and not step.get("interpreter"):
                step["interpreter"] = written["interpreter"] = "/bin/sh"
        text = json.dumps(revision.steps, separators=(",", ":"))
        if (digest := hashlib.sha256(text.encode()).hexdigest()[:32]) != revision.plan_digest:
            revision.plan_digest = digest
            revision.save(update_fields=["definition", "steps", "plan_digest"])


def mark_what_was_done_in_the_pages(apps: Any) -> None:
    """The API and the CLI are left out, since their single edits were recorded just as their deploys were."""
    edits = apps.get_model("schedapp", "Event").objects.filter(action__in=_EDITS)
    edits.filter(door__in=["page", "admin"]).update(by_hand=True)
    deployed = edits.filter(by_hand=False, trigger__isnull=False).values("trigger_id")
    made_by_hand = edits.filter(by_hand=True, action="trigger.created").values("trigger_id")
    triggers = apps.get_model("schedapp", "Trigger").objects.filter(source=models.F("job__source"))
    triggers.filter(pk__in=made_by_hand).exclude(pk__in=deployed).update(source="browser")


def forget_guessed_origins(apps: Any) -> None:
    """A source that was matched to a file by its jobs' names may hold another file's jobs too."""
    for setting in apps.get_model("schedapp", "Setting").objects.filter(key="source_origins"):
        setting.value = {
            name: {"file": file, "origin": origin, "is_named": False}
            for name, (file, origin, doubtful_jobs) in setting.value.items()
            if not doubtful_jobs
        }
        setting.save()


def record_what_revisions_refer_to(apps: Any) -> None:
    reference = apps.get_model("schedapp", "Reference")
    references = []
    for revision in each_row(apps.get_model("schedapp", "JobRevision").objects.all()):
        rules = revision.definition.get("alerts", [])
        names = {("pool", revision.definition.get("pool"))}
        names |= {("channel", channel) for rule in rules for channel in rule.get("channels", [])}
        for step in revision.steps:
            names |= {("pool", step.get("pool")), ("code", step.get("code"))}
            names.add(("job", (step.get("wait_for") or {}).get("job")))
            names |= {("secret", secret) for secret in step.get("secrets", {}).values()}
        references += [reference(revision_id=revision.pk, kind=kind, name=name) for kind, name in names if name]
        if rules:
            revision.has_alert_limits = any("late_after" in rule or "long_after" in rule for rule in rules)
            revision.alerts_on_output = any("output" in rule.get("on", []) for rule in rules)
            revision.save(update_fields=["has_alert_limits", "alerts_on_output"])
    reference.objects.bulk_create(references, batch_size=500)


def record_the_labels_that_jobs_have_had(apps: Any) -> None:
    found = set()
    for revision in each_row(apps.get_model("schedapp", "JobRevision").objects.defer("steps")):
        found |= {(revision.job_id, *label) for label in revision.definition.get("labels", {}).items()}
    edits = apps.get_model("schedapp", "Event").objects.filter(action__in=["trigger.created", "trigger.updated"])
    for event in each_row(edits.defer("before")):
        found |= {(event.job_id, *label) for label in event.after["definition"].get("labels", {}).items()}
    job_label = apps.get_model("schedapp", "JobLabel")
    rows = [job_label(job_id=job_id, key=key, value=value) for job_id, key, value in sorted(found)]
    job_label.objects.bulk_create(rows, batch_size=500)


def copy_zones_and_values_out_of_schedules(apps: Any) -> None:
    for schedule in each_row(apps.get_model("schedapp", "Schedule").objects.defer("calendars")):
        schedule.timezone = schedule.definition.get("timezone", "UTC")
        values = (value if isinstance(value, list) else [value] for value in schedule.definition.values())
        schedule.search_text = "\n".join(str(item) for items in values for item in items)
        schedule.save(update_fields=["timezone", "search_text"])


def record_what_suspended_triggers_miss(apps: Any) -> None:
    pauses = apps.get_model("schedapp", "Pause").objects.filter(cause="suspended", end=None, trigger__isnull=False)
    for pause in pauses.select_related("trigger__schedule"):
        if pause.reason == f"Suspended: no file declares the schedule {pause.trigger.schedule.name} any more.":
            pause.missing_schedule_id = pause.trigger.schedule_id
        else:
            pause.missing_source = pause.trigger.source
        pause.save(update_fields=["missing_schedule", "missing_source"])


def record_the_channels_of_incidents(apps: Any) -> None:
    incidents = apps.get_model("schedapp", "Incident").objects
    for audience in set(incidents.values_list("audience", flat=True)):
        incidents.filter(audience=audience).update(channel=audience.partition(" > ")[0])


def move_former_names_to_their_rows(apps: Any) -> None:
    for setting in apps.get_model("schedapp", "Setting").objects.filter(key="former_names"):
        for plural, names_by_id in setting.value.items():
            rows = apps.get_model("schedapp", plural.removesuffix("s")).objects
            for key, names in names_by_id.items():
                rows.filter(pk=key).update(former_names=names)
        setting.delete()


def copy_roles_from_groups(apps: Any) -> None:
    if not getattr(settings, "SCHEDAPP", {}).get("STANDALONE"):  # A project's groups of these names are its own.
        return
    users, grants = apps.get_model("auth", "User").objects, apps.get_model("schedapp", "Grant").objects
    for role in ("viewer", "operator", "editor", "admin"):  # The highest counts.
        for user in users.filter(groups__name=role):
            grants.update_or_create(user=user, defaults={"role": role})


def mark_pinned_triggers(apps: Any) -> None:
    triggers = apps.get_model("schedapp", "Trigger").objects
    for key, definition in list(triggers.values_list("pk", "definition")):
        if "revision" in definition:
            triggers.filter(pk=key).update(pinned=True)


def add_new_alerts_to_channels(apps: Any) -> None:
    """Whoever hears of failures hears of missed deadlines and of approvals too, as a new channel would."""
    for channel in apps.get_model("schedapp", "Channel").objects.all():
        if "failed" in channel.on:
            channel.on += ["deadline", "approval"]
            channel.save(update_fields=["on"])


def fill(apps: Any, schema_editor: Any) -> None:
    """One operation, since Django builds every model anew for each."""
    give_deadlines_to_running_attempts(apps)
    name_the_shell_of_scripts(apps)
    mark_what_was_done_in_the_pages(apps)
    forget_guessed_origins(apps)
    record_what_revisions_refer_to(apps)
    record_the_labels_that_jobs_have_had(apps)
    copy_zones_and_values_out_of_schedules(apps)
    record_what_suspended_triggers_miss(apps)
    record_the_channels_of_incidents(apps)
    move_former_names_to_their_rows(apps)
    copy_roles_from_groups(apps)
    mark_pinned_triggers(apps)
    add_new_alerts_to_channels(apps)


def _is_mark(attempt: str) -> str:
    return f"({attempt}.started_at IS NULL AND substr({attempt}.reason, 1, 7) = 'Marked ')"


# Runs are measured by the rules of models/work.py, but in SQL, since there may be millions.
_SPANS = f"""SELECT a.id, a.started_at AS began,
        CASE WHEN a.state = 'lost' AND a.lease_until < a.finished_at THEN a.lease_until ELSE a.finished_at END AS ended
    FROM schedapp_attempt a WHERE a.run_id = schedapp_run.id AND a.started_at IS NOT NULL AND (a.current OR (
        EXISTS (SELECT 1 FROM schedapp_attempt b WHERE b.run_id = a.run_id AND b.step = a.step AND b.current)
        AND NOT EXISTS (
            SELECT 1 FROM schedapp_attempt b WHERE b.run_id = a.run_id AND b.step = a.step AND b.number > a.number
                AND b.retries_used = 0 AND NOT {_is_mark("b")}
        )
    ))"""
_MEASURE = f"""UPDATE schedapp_run SET worked = (
        SELECT sum(CASE WHEN covered >= ended THEN 0 WHEN covered > began THEN ended - covered ELSE ended - began END)
        FROM (
            SELECT began, ended,
                max(ended) OVER (ORDER BY began, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered
            FROM ({_SPANS}) spans
        ) ordered
    ), marked_at = (
        SELECT max(a.finished_at) FROM schedapp_attempt a
        WHERE a.run_id = schedapp_run.id AND a.current AND {_is_mark("a")}
    ) WHERE finished_at IS NOT NULL AND kind <> 'skip'"""
# Clearing a finished run unset its start, so the attempts that a clear made are those queued before the present one.
_CLEARED = f"""FROM schedapp_attempt a WHERE a.number > 1 AND a.retries_used = 0 AND NOT {_is_mark("a")}"""
_REQUEUE = f"""UPDATE schedapp_run SET requeued_at = (
        SELECT max(a.queued_at) {_CLEARED} AND a.run_id = schedapp_run.id
            AND a.queued_at <= coalesce(schedapp_run.started_at, a.queued_at)
    ) WHERE id IN (SELECT a.run_id {_CLEARED})"""
# A run that failed after its trigger was deleted flagged that trigger, which would now keep its job failing for good.
_UNFLAG_DELETED = "UPDATE schedapp_trigger SET failing = false WHERE failing AND deleted_at IS NOT NULL"
_FLAG_JOBS = """UPDATE schedapp_job SET failing = deleted_at IS NULL AND (
    id IN (SELECT job_id FROM schedapp_trigger WHERE failing) OR failing AND coalesce((
        SELECT trigger_id IS NULL FROM schedapp_run WHERE job_id = schedapp_job.id AND state IN ('succeeded', 'failed')
        ORDER BY scheduled_for DESC, id DESC LIMIT 1
    ), true)
)"""
# On the way back, rows must fit the constraints of 0001.
_UNDO = (
    "UPDATE schedapp_run SET kind = 'manual' WHERE kind IN ('task', 'event')",
    "UPDATE schedapp_attempt SET number = -id WHERE item > 0",
)


def check_foreign_keys_now(apps: Any, schema_editor: Any) -> None:
    """Later migrations may share this transaction, and PostgreSQL alters no table whose checks are still pending."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0003_new_tables"), ("auth", "0012_alter_user_first_name_max_length")]

    # Each can be reversed, or a project could undo neither our migrations nor the one that made its users.
    operations = [
        migrations.RunPython(fill, migrations.RunPython.noop),
        migrations.RunSQL([_MEASURE, _REQUEUE, _UNFLAG_DELETED, _FLAG_JOBS], _UNDO),
        migrations.RunPython(check_foreign_keys_now, migrations.RunPython.noop),
    ]
