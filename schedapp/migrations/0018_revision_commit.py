from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0017_external_jobs"),
    ]

    operations = [
        migrations.AddField(
            model_name="jobrevision",
            name="commit",
            field=models.TextField(db_column="git_commit", db_default="", default=""),
        ),
    ]
