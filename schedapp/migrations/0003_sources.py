"""Records which edits were made by hand, and keeps a deploy from removing what is not its own."""

from typing import Any

from django.db import migrations, models

_DEFINITION_EDITS = r"^(job|trigger|schedule|calendar|pool)\.(created|updated|deleted)$"


def mark_what_was_done_in_the_pages(apps: Any, schema_editor: Any) -> None:
    """The API and the CLI are left out, since their single edits were recorded just as their deploys were."""
    edits = apps.get_model("schedapp", "Event").objects.filter(action__regex=_DEFINITION_EDITS)
    edits.filter(door__in=["page", "admin"]).update(by_hand=True)
    deployed = edits.filter(by_hand=False, trigger__isnull=False).values("trigger_id")
    made_by_hand = edits.filter(by_hand=True, action="trigger.created").values("trigger_id")
    triggers = apps.get_model("schedapp", "Trigger").objects.filter(source=models.F("job__source"))
    triggers.filter(pk__in=made_by_hand).exclude(pk__in=deployed).update(source="browser")


def forget_guessed_origins(apps: Any, schema_editor: Any) -> None:
    """A source that was matched to a file by its jobs' names may hold another file's jobs too."""
    for setting in apps.get_model("schedapp", "Setting").objects.filter(key="source_origins"):
        setting.value = {
            name: {"file": file, "origin": origin, "is_named": False}
            for name, (file, origin, doubtful_jobs) in setting.value.items()
            if not doubtful_jobs
        }
        setting.save()


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0002_trustworthy_runs")]

    operations = [
        migrations.AddField("event", "by_hand", models.BooleanField(default=False)),
        migrations.AddIndex(
            "event", models.Index(fields=["id"], condition=models.Q(by_hand=True), name="event_by_hand")
        ),
        migrations.RunPython(mark_what_was_done_in_the_pages),
        migrations.RunPython(forget_guessed_origins),
    ]
