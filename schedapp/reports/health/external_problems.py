"""The problems that only jobs with a ping address can have."""

from django.db.models import Exists, OuterRef

from schedapp import page_paths
from schedapp.models import PingAddress, Run, Trigger
from schedapp.models.scope import TeamIds, of_teams
from schedapp.reports.health.problem_descriptions import Problem, ProblemKind
from schedapp.reports.health.report_offsets import steady_offsets

RUNS_TWICE = "schedapp runs it now, and yet a report came from elsewhere. Remove it there, or it runs twice."


def external_problems(team_ids: TeamIds) -> list[Problem]:
    problems = []
    for offset in steady_offsets(Trigger.objects.live().filter(of_teams(team_ids, "job__team"))):
        title, path = f"{offset.trigger} reports at the wrong time", page_paths.job(offset.trigger.job.name)
        problems.append(Problem(ProblemKind.OFF_SCHEDULE, title, offset.sentence, None, "See the fix", path))
    for address in stray_addresses():
        if team_ids is not None and address.job.team_id not in team_ids:
            continue
        title, path = f"{address.job} still runs elsewhere", page_paths.job(address.job.name)
        problems.append(Problem(ProblemKind.RUNS_TWICE, title, RUNS_TWICE, address.stray_at, "Open the job", path))
    return problems


def stray_addresses(**filters: object) -> list[PingAddress]:
    """Return those of moved jobs that have reported since their latest run was due."""
    later = Run.objects.history().filter(job=OuterRef("job"), scheduled_for__gt=OuterRef("stray_at"))
    moved = PingAddress.objects.filter(~Exists(later), stray_at__isnull=False, job__external=False, **filters)
    return list(moved.select_related("job"))
