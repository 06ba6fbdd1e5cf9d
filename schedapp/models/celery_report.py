"""What a project's own Celery workers say about themselves, and about the tasks that steps have sent them."""

from django.db import models
from django.db.models import Q

from schedapp.models.fields import EpochMicrosField, JsonField


class CeleryWorker(models.Model):
    """One start of a worker that has schedapp installed."""

    id = models.TextField(primary_key=True)
    seen_at = EpochMicrosField()
    alive = models.BooleanField()
    status = JsonField()  # `queues`, `running` and `is_blocked`.


class CeleryReport(models.Model):
    """It is kept only until the step has put it in its log. Its worker takes no lock, so there is no foreign key."""

    attempt_id = models.BigIntegerField(db_index=True)
    task_id = models.TextField()
    at = EpochMicrosField()
    event = models.TextField()
    sealed = models.TextField()  # The details are encrypted, since nothing has masked their secrets yet.
    handed_over = models.BooleanField(db_default=False)

    class Meta:
        indexes = [models.Index(fields=["attempt_id"], condition=Q(handed_over=False), name="celery_report_new")]
