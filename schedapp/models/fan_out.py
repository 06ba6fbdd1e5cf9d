"""The list that a step with `for_each` goes over, and how far it has got: see engine/execution/fan_out.py."""

from django.db import models

from schedapp.models.fields import JsonField
from schedapp.models.run import Run

ITEMS_IN_BATCH = 100


class FanOut(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="fan_outs", db_index=False)
    step = models.TextField()
    attempt_id = models.BigIntegerField()  # The step's own attempt, which waits for the items.
    total = models.IntegerField()
    digest = models.TextField()  # Of the list. A retry keeps the items that succeeded only if this is unchanged.
    reached = models.IntegerField(db_default=0)  # Items up to this one have been given an attempt.
    under_way = models.IntegerField(db_default=0)  # How many of those have not ended.
    # The run's settings as an item sees them: without the input that holds the list, and with `sealed_items` if the
    # list holds a secret.
    settings = JsonField()
    endings = JsonField(default=dict)  # Once the step has ended: the first item that ended in each state.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "step"], name="fan_out_once")]


class ItemBatch(models.Model):
    """A part of the list, so that starting an item does not read all of it. It is kept until the step ends."""

    fan_out = models.ForeignKey(FanOut, models.CASCADE, related_name="batches", db_index=False)
    number = models.IntegerField()  # From 0.
    items = JsonField()
    sealed_items = models.TextField(null=True)  # Only if masking changed the list: see engine/execution/outputs.py.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fan_out", "number"], name="item_batch_number")]
