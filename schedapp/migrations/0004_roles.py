"""Moves roles out of Django's groups, and takes our relations' plain names off the user model."""

from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def copy_roles_from_groups(apps: Any, schema_editor: Any) -> None:
    if not getattr(settings, "SCHEDAPP", {}).get("STANDALONE"):  # A project's groups of these names are its own.
        return
    users, grants = apps.get_model("auth", "User").objects, apps.get_model("schedapp", "Grant").objects
    for role in ("viewer", "operator", "editor", "admin"):  # The highest counts.
        for user in users.filter(groups__name=role):
            grants.update_or_create(user=user, defaults={"role": role})


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("schedapp", "0003_fill_new_columns"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="schedapp_grant",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("role", models.TextField()),
            ],
        ),
        migrations.AlterField(
            model_name="feed",
            name="owner",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="schedapp_feeds",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="identity",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="schedapp_identities",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="token",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="schedapp_tokens", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.RunPython(copy_roles_from_groups, migrations.RunPython.noop),
    ]
