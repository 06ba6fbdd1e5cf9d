"""Adds what runs and backfills remember of their past. 0005 fills it."""

from django.db import migrations, models

from schedapp.models.fields import EpochMicrosField, JsonField


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0003_fill_new_columns")]

    operations = [
        migrations.AddField("run", "requeued_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "marked_at", EpochMicrosField(null=True)),
        migrations.AddField("run", "worked", models.BigIntegerField(null=True)),
        migrations.AddField("backfill", "former_runs", JsonField(default=dict)),
    ]
