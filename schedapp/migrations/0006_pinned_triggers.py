from typing import Any

from django.db import migrations, models


def mark_pinned(apps: Any, schema_editor: Any) -> None:
    triggers = apps.get_model("schedapp", "Trigger").objects.using(schema_editor.connection.alias)
    for key, definition in list(triggers.values_list("pk", "definition")):
        if "revision" in definition:
            triggers.filter(pk=key).update(pinned=True)


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0005_delayed_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="trigger",
            name="pinned",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.RunPython(mark_pinned, migrations.RunPython.noop),
    ]
