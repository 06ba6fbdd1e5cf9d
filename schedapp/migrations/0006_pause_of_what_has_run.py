from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0005_fill_time_worked"),
    ]

    operations = [
        migrations.AlterField(
            model_name="pause",
            name="cause",
            field=models.TextField(
                choices=[
                    ("paused", "Paused"),
                    ("skipped_by_hand", "Skipped By Hand"),
                    ("maintenance", "Maintenance"),
                    ("suspended", "Suspended"),
                    ("already_ran", "Already Ran"),
                ]
            ),
        ),
    ]
