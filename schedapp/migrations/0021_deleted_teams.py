from django.db import migrations

import schedapp.models.fields


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0020_token_workers")]

    operations = [migrations.AddField("team", "deleted_at", schedapp.models.fields.EpochMicrosField(null=True))]
