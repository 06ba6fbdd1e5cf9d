"""What an alert says: the cause, then a link, then the end of the log, which is shortened if a service needs that."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from schedapp import page_paths
from schedapp.engine.public_address import link_to
from schedapp.models import Alert, Incident, Run
from schedapp.models.attempt import FAILURES, split_lane
from schedapp.models.enums import Occasion, RunKind, RunState
from schedapp.models.fields import SECOND
from schedapp.reports.health.stalls.stall import Stall
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.logs import log_before
from schedapp.timetable.durations import format_duration
from schedapp.timetable.wording import counted
from schedapp.timetable.zones import get_zone

LOG_LINES, LOG_CHARACTERS = 20, 3000
OUTPUT_LINES, OUTPUT_CHARACTERS = 500, 30_000
_MOST_LISTED = 20
_MOST_STEPS = 5
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Details(NamedTuple):
    """What an alert says under its title, where that is not worked out from a run."""

    body: str  # Its first line is the cause.
    path: str


class _Wording(NamedTuple):
    of_one: str  # To follow the name of the job or the trigger.
    of_many: str = ""  # For a summary, which links to `list_path`.
    list_path: str = ""


_WORDING = {
    Occasion.FAILED: _Wording("failed", "failed", f"{page_paths.RUNS}?state=failed"),
    Occasion.RECOVERED: _Wording("recovered", "recovered", f"{page_paths.RUNS}?state=succeeded"),
    Occasion.LATE: _Wording("is late to start", "are late to start", page_paths.STATUS),
    Occasion.LONG: _Wording("is running too long", "are running too long", f"{page_paths.RUNS}?state=running"),
    Occasion.OUT_OF_TOUCH: _Wording("is out of touch", "are out of touch", page_paths.PROBLEMS),
    Occasion.UNWATCHED: _Wording("cannot see its files", "cannot see their files", page_paths.PROBLEMS),
    Occasion.MISSED: _Wording("missed a run", "missed a run", f"{page_paths.RUNS}?state=missed"),
    Occasion.SKIPPED: _Wording("keeps being skipped", "keep being skipped", f"{page_paths.RUNS}?state=skipped"),
    Occasion.DEADLINE: _Wording("missed its deadline", "missed a deadline", page_paths.PROBLEMS),
    Occasion.DEADLINE_AT_RISK: _Wording("is unlikely to meet its deadline", "may miss a deadline", page_paths.PROBLEMS),
    Occasion.APPROVAL: _Wording("needs approval", "need approval", page_paths.PROBLEMS),
    Occasion.SUCCEEDED: _Wording("succeeded", "succeeded", f"{page_paths.RUNS}?state=succeeded"),
    Occasion.OUTPUT: _Wording("printed something"),
}
_ONCE_FINISHED = {Occasion.LATE: "started late", Occasion.LONG: "ran too long"}


def message_about(run: Run, occasion: Occasion, stall: Stall | None, incident: Incident | None, now: datetime) -> Alert:
    """Return an unsaved alert that has its text, and no channel yet."""
    lines = [stall.describe(run, now) if stall else _cause(run, occasion)]
    if stall and not run.finished_at:
        lines[0] = f"{lines[0]} {Waits(now, UTC).reasons([run])[run.pk]}".strip()
    if occasion == Occasion.LATE and run.unserved_since:
        lines.append(f"It took the place of runs that had waited since {local_time(run, run.unserved_since)}.")
    if incident and occasion in (Occasion.FAILED, Occasion.RECOVERED):
        lines.append(f"{counted(incident.count, 'run')} failed since {local_time(run, incident.opened_at)}.")
        if occasion == Occasion.FAILED and incident.probation:
            probation = format_duration(incident.probation / SECOND)
            lines.append(f"It counts as recovered after {probation} without a failure.")
    linked = run
    if occasion == Occasion.SKIPPED and run.other_run_id:  # The cause of a skip is the run that was still going.
        linked = Run.objects.filter(pk=run.other_run_id).first() or run
    path = page_paths.run(linked.pk)
    lines += [origin_of(run), link_to(path)]
    body = "\n".join([*filter(None, lines), *_logs(linked, occasion)])
    title = _title(run, occasion, incident)
    return Alert(job_id=run.job_id, team_id=run.job.team_id, title=title, body=body, path=path)


def origin_of(run: Run) -> str:
    """Say which run it is. One that follows another job may be for a due time that was days earlier."""
    origins = {RunKind.EVENT: f"Started by {run.created_by},", RunKind.MANUAL: "Started by hand"}
    start, due = local_time(run, run.could_start_at), local_time(run, run.scheduled_for)
    inherited = f", for the due time {due}" if run.kind == RunKind.EVENT and due != start else ""
    return f"{origins.get(RunKind(run.kind), 'Due')} {start}{inherited}."


def message_of(run: Run, occasion: Occasion, incident: Incident | None, details: Details) -> Alert:
    title, body = _title(run, occasion, incident), f"{details.body}\n{link_to(details.path)}"
    return Alert(job_id=run.job_id, team_id=run.job.team_id, title=title, body=body.strip(), path=details.path)


def without_cause(run: Run, details: Details | None) -> Details:
    path = details.path if details else page_paths.run(run.pk)
    return Details(f"Only the team {run.job.team} can see the details.", path)


def summary_of(runs: list[tuple[Run, Details | None]], occasion: Occasion, now: datetime) -> Alert:
    headline, path = _WORDING[occasion].of_many, _WORDING[occasion].list_path
    reasons = Waits(now, UTC).reasons([run for run, details in runs[:_MOST_LISTED] if not details])
    causes = [
        (run, details.body.partition("\n")[0] if details else reasons[run.pk]) for run, details in runs[:_MOST_LISTED]
    ]
    listed = [": ".join(filter(None, [run.owner_name, cause[:200]])) for run, cause in causes]
    rest = [f"and {len(runs) - _MOST_LISTED:,} more"] if len(runs) > _MOST_LISTED else []
    body = "\n".join([link_to(path), "", *listed, *rest])
    return Alert(title=f"{len(runs):,} jobs or triggers {headline}", body=body, path=path)


def _title(run: Run, occasion: Occasion, incident: Incident | None) -> str:
    return f"{run.owner_name} {_headline(run, occasion, incident)}"


def _headline(run: Run, occasion: Occasion, incident: Incident | None) -> str:
    if occasion == Occasion.FAILED and incident:
        return "is failing on and off" if incident.probation else "is still failing"
    if occasion == Occasion.SKIPPED and run.state == RunState.CANCELLED:
        return "keeps being replaced"
    if run.finished_at and occasion in _ONCE_FINISHED:
        return _ONCE_FINISHED[occasion]
    return _WORDING[occasion].of_one


def _cause(run: Run, occasion: Occasion) -> str:
    """Return why a run that has ended needs an alert."""
    if occasion == Occasion.SKIPPED:
        count = max(run.count, run.trigger.skips_in_a_row if run.trigger else 0)
        if run.state == RunState.CANCELLED:
            return f"{count:,} runs in a row were still unfinished at the next fire, which replaced them."
        return f"{count:,} skips in a row. {run.reason}"
    if occasion == Occasion.MISSED and run.count > 1:
        return f"{run.count:,} due times got no run. {run.reason}"
    return run.reason or f"The run {run.state}."


def local_time(run: Run, moment: datetime) -> str:
    zone = get_zone(run.trigger.timezone if run.trigger else "UTC")
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def _logs(run: Run, occasion: Occasion) -> list[str]:
    """Return the end of the log, in which secrets were masked before it was stored."""
    attempts = run.attempts.filter(chunks__isnull=False).distinct().order_by("-id")
    most_lines, most_characters = LOG_LINES, LOG_CHARACTERS
    if occasion == Occasion.OUTPUT:
        most_lines, most_characters = OUTPUT_LINES, OUTPUT_CHARACTERS
    elif occasion == Occasion.FAILED:
        # The cause names the first item that failed, so that is whose log is shown.
        attempts = attempts.filter(current=True, state__in=FAILURES).order_by("item", "-id")
    lines = []
    shown = attempts.values_list("id", "step", "item", "lane")[: _MOST_STEPS if occasion == Occasion.OUTPUT else 1]
    for key, step, item, lane in reversed(shown):
        page = log_before(key)
        text = _UNPRINTABLE.sub("", "\n".join(line.text for line in page.lines[-most_lines:]))
        is_cut = page.start > 0 or len(page.lines) > most_lines or len(text) > most_characters
        heading = "The log's last lines" if is_cut else "The log"
        whose = [step] if len(run.revision.plan.steps) > 1 else []
        whose += [split_lane(lane).worker or f"item {item}"] if item else []
        named = f" ({', '.join(whose)})" if whose else ""
        lines += ["", f"{heading}{named}:", text[-most_characters:]]
    return lines
