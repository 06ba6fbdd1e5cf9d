"""A choice of triggers by job and label, for reports and calendar feeds."""

from typing import NamedTuple

from schedapp.models import Run, Trigger
from schedapp.models.fields import has_label
from schedapp.models.lookup import find_job
from schedapp.models.run import RunQuerySet


class Scope(NamedTuple):
    """Which triggers a report covers. The default is all of them."""

    job_id: int | None = None
    label: str = ""  # `key=value`, or a bare key.

    @classmethod
    def of(cls, job: str = "", label: str = "") -> "Scope":
        return cls(find_job(job.strip()).pk if job.strip() else None, label.strip())

    def runs(self) -> RunQuerySet:
        runs = Run.objects.filter(has_label(self.label)) if self.label else Run.objects.all()
        return runs.filter(job_id=self.job_id) if self.job_id else runs

    def trigger_ids(self) -> list[int]:
        """Deleted ones too, since their runs are still history."""
        triggers = Trigger.objects.filter(has_label(self.label)) if self.label else Trigger.objects.all()
        return list((triggers.filter(job_id=self.job_id) if self.job_id else triggers).values_list("id", flat=True))


EVERYTHING = Scope()
