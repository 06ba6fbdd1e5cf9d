"""A choice of triggers by job, label and team, for reports and calendar feeds."""

from typing import NamedTuple

from django.db.models import Q

from schedapp.models import Job, Run, Trigger
from schedapp.models.fields import has_label
from schedapp.models.lookup import find_job
from schedapp.models.run import RunQuerySet

TeamIds = tuple[int, ...] | None  # The teams that a list is narrowed to. None leaves it whole.


def of_teams(team_ids: TeamIds, field: str = "team") -> Q:
    return Q() if team_ids is None else Q(**{f"{field}__in": team_ids})


class Scope(NamedTuple):
    """Which triggers a report covers. The default is all of them."""

    job_id: int | None = None
    label: str = ""  # `key=value`, or a bare key.
    team_ids: TeamIds = None

    @classmethod
    def of(cls, job: str = "", label: str = "", team_ids: TeamIds = None) -> "Scope":
        return cls(find_job(job.strip()).pk if job.strip() else None, label.strip(), team_ids)

    def runs(self) -> RunQuerySet:
        runs = Run.objects.filter(has_label(self.label)) if self.label else Run.objects.all()
        runs = runs.filter(of_teams(self.team_ids, "job__team"))
        return runs.filter(job_id=self.job_id) if self.job_id else runs

    def job_ids(self) -> list[int]:
        """This takes no account of the label."""
        jobs = Job.objects.filter(of_teams(self.team_ids))
        return list((jobs.filter(pk=self.job_id) if self.job_id else jobs).values_list("id", flat=True))

    def trigger_ids(self) -> list[int]:
        """Deleted ones too, since their runs are still history."""
        triggers = Trigger.objects.filter(has_label(self.label)) if self.label else Trigger.objects.all()
        triggers = triggers.filter(of_teams(self.team_ids, "job__team"))
        return list((triggers.filter(job_id=self.job_id) if self.job_id else triggers).values_list("id", flat=True))


EVERYTHING = Scope()
