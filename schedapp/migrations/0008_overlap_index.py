from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0007_task_calls"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("kind", "scheduled"), ("state__in", ["queued", "running"])),
                fields=["trigger"],
                name="run_overlapping",
            ),
        ),
    ]
