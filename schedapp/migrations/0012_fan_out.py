from importlib import import_module

import django.db.models.deletion
from django.db import migrations, models

import schedapp.models.fields

RemoveBeforeAdding = import_module("schedapp.migrations.0007_task_calls").RemoveBeforeAdding


class Migration(migrations.Migration):
    dependencies = [
        ("schedapp", "0011_after"),
    ]

    operations = [
        migrations.CreateModel(
            name="FanOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.TextField()),
                ("attempt_id", models.BigIntegerField()),
                ("total", models.IntegerField()),
                ("digest", models.TextField()),
                ("reached", models.IntegerField(db_default=0)),
                ("under_way", models.IntegerField(db_default=0)),
                ("settings", schedapp.models.fields.JsonField()),
                ("endings", schedapp.models.fields.JsonField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="ItemBatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("items", schedapp.models.fields.JsonField()),
                ("sealed_items", models.TextField(null=True)),
            ],
        ),
        RemoveBeforeAdding(
            model_name="attempt",
            name="attempt_number",
        ),
        migrations.AddField(
            model_name="attempt",
            name="item",
            field=models.IntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="attempt",
            name="item_value",
            field=schedapp.models.fields.JsonField(null=True),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("current", True), ("item__gt", 0)),
                fields=["run", "step", "state", "item"],
                name="attempt_items",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("run", "item", "step", "number"), name="attempt_number"),
        ),
        # On the way back, the items of a step must fit the constraint that had no `item`.
        migrations.RunSQL(migrations.RunSQL.noop, "UPDATE schedapp_attempt SET number = -id WHERE item > 0"),
        migrations.AddField(
            model_name="fanout",
            name="run",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="fan_outs", to="schedapp.run"
            ),
        ),
        migrations.AddField(
            model_name="itembatch",
            name="fan_out",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="batches",
                to="schedapp.fanout",
            ),
        ),
        migrations.AddConstraint(
            model_name="fanout",
            constraint=models.UniqueConstraint(fields=("run", "step"), name="fan_out_once"),
        ),
        migrations.AddConstraint(
            model_name="itembatch",
            constraint=models.UniqueConstraint(fields=("fan_out", "number"), name="item_batch_number"),
        ),
    ]
