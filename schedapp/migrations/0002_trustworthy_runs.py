"""Lets attempts outlive their workers, and keeps stored scripts running as they did."""

import hashlib
import json
from typing import Any

from django.db import migrations, models

import schedapp.models.fields


def give_deadlines_to_running_attempts(apps: Any, schema_editor: Any) -> None:
    # These were started by a release whose jobs die with their worker.
    apps.get_model("schedapp", "Attempt").objects.filter(state="running").update(give_up_at=models.F("lease_until"))


def name_the_shell_of_scripts(apps: Any, schema_editor: Any) -> None:
    """A script with no `interpreter` now stops at its first failure, or runs under its `#!` line."""
    revisions = apps.get_model("schedapp", "JobRevision").objects
    for key in list(revisions.filter(steps__contains="\\n").values_list("pk", flat=True)):
        revision = revisions.get(pk=key)
        for step, written in zip(
            revision.steps, revision.definition.get("steps") or [revision.definition], strict=True
        ):
            if "\n" in step.get("shell", "").strip() and not step.get("interpreter"):
                step["interpreter"] = written["interpreter"] = "/bin/sh"
        text = json.dumps(revision.steps, separators=(",", ":"))
        revision.plan_digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        revision.save(update_fields=["definition", "steps", "plan_digest"])


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0001_initial")]

    operations = [
        migrations.AddField("attempt", "adopted_by", models.TextField(null=True)),
        migrations.AddField("attempt", "give_up_at", schedapp.models.fields.EpochMicrosField(null=True)),
        migrations.AddField("run", "unserved_since", schedapp.models.fields.EpochMicrosField(null=True)),
        migrations.RunPython(give_deadlines_to_running_attempts),
        migrations.RunPython(name_the_shell_of_scripts),
    ]
