"""Lets an alert remember which of its recipients need no further try."""

from django.db import migrations

from schedapp.models.fields import JsonField


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0006_pause_of_what_has_run")]

    operations = [migrations.AddField("alert", "settled", JsonField(default=dict))]
