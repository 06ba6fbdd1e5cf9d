"""What an alert says: the cause, then a link, then the end of the log, which is the part that a service may cut."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from schedapp.engine.public_address import link_to
from schedapp.models import Incident, Run
from schedapp.models.attempt import FAILURES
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

HEADLINES = {
    "failed": "failed",
    "recovered": "recovered",
    "late": "is late to start",
    "long": "is running too long",
    "out_of_touch": "is out of touch",
    "missed": "missed a run",
    "skipped": "keeps being skipped",
    "output": "printed something",
}
_ONCE_OVER = {"late": "started late", "long": "ran too long"}
_SUMMARIES = {
    "failed": ("failed", "/runs/?state=failed"),
    "recovered": ("recovered", "/runs/?state=succeeded"),
    "late": ("are late to start", "/status/"),
    "long": ("are running too long", "/runs/?state=running"),
    "out_of_touch": ("are out of touch", "/problems/"),
    "missed": ("missed a run", "/runs/?state=missed"),
    "skipped": ("keep being skipped", "/runs/?state=skipped"),
}


class Message(NamedTuple):
    title: str
    body: str
    path: str


def message_about(
    run: Run, occasion: str, seconds: float, stall: Stall | None, incident: Incident | None, now: datetime
) -> Message:
    headline = _ONCE_OVER.get(occasion, HEADLINES[occasion]) if run.finished_at else HEADLINES[occasion]
    if stall and not run.finished_at:
        lines = [f"{stall.describe(seconds, now)} {Waits(now, UTC).reasons([run])[run.pk]}".strip()]
    else:
        lines = [_cause(run, occasion, seconds)]
    if occasion == "late" and run.unserved_since:
        lines.append(f"It took the place of runs that had waited since {_time(run, run.unserved_since)}.")
    if occasion == "skipped" and run.state == "cancelled":
        headline = "keeps being replaced"
    if incident and occasion in ("failed", "recovered"):
        lines.append(f"{counted(incident.count, 'run')} failed since {_time(run, incident.opened_at)}.")
        if occasion == "failed":
            headline = "is failing on and off" if incident.probation else "is still failing"
        if occasion == "failed" and incident.probation:
            probation = format_duration(incident.probation / SECOND)
            lines.append(f"It counts as recovered after {probation} without a failure.")
    # What made a trigger skip is the run that was still going.
    shown = (occasion == "skipped" and Run.objects.filter(pk=run.other_run_id or 0).first()) or run
    path = f"/runs/{shown.pk}/"
    lines += [f"{'Due' if run.on_schedule else 'Started by hand'} {_time(run, run.scheduled_for)}.", link_to(path)]
    return Message(f"{run.owner_name} {headline}", "\n".join([*filter(None, lines), *_logs(shown, occasion)]), path)


def summary_of(runs: list[Run], occasion: str, now: datetime) -> Message:
    headline, path = _SUMMARIES[occasion]
    reasons = Waits(now, UTC).reasons(runs[:_MOST_LISTED])
    listed = [": ".join(filter(None, [run.owner_name, reasons[run.pk][:200]])) for run in runs[:_MOST_LISTED]]
    rest = [f"and {len(runs) - _MOST_LISTED:,} more"] if len(runs) > _MOST_LISTED else []
    return Message(f"{len(runs):,} jobs or triggers {headline}", "\n".join([link_to(path), "", *listed, *rest]), path)


def _cause(run: Run, occasion: str, seconds: float) -> str:
    """Of a run that has ended."""
    length = format_duration(round(seconds))
    if occasion == "late":
        return f"It started {length} late."
    if occasion == "long" and run.duration:
        return f"It ran for {format_duration(round(run.duration.total_seconds()))}; it should end within {length}."
    if occasion == "skipped":
        count = max(run.count, run.trigger.skips_in_a_row if run.trigger else 0)
        if run.state == "cancelled":
            return f"{count:,} runs in a row were still unfinished at the next fire, which replaced them."
        return f"{count:,} skips in a row. {run.reason}"
    if occasion == "missed" and run.count > 1:
        return f"{run.count:,} due times got no run. {run.reason}"
    return run.reason or f"The run {run.state}."


def _time(run: Run, moment: datetime) -> str:
    zone = get_zone(run.trigger.run_settings.get("timezone", "UTC") if run.trigger else "UTC")
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def _logs(run: Run, occasion: str) -> list[str]:
    """Secrets were masked before the log was stored."""
    attempts = run.attempts.filter(chunks__isnull=False).distinct().order_by("-id")
    most_lines, most_characters = LOG_LINES, LOG_CHARACTERS
    if occasion == "output":
        most_lines, most_characters = OUTPUT_LINES, OUTPUT_CHARACTERS
    elif occasion == "failed":
        attempts = attempts.filter(current=True, state__in=FAILURES)
    lines = []
    for key, step in reversed(attempts.values_list("id", "step")[: _MOST_STEPS if occasion == "output" else 1]):
        page = log_before(key)
        text = _UNPRINTABLE.sub("", "\n".join(line.text for line in page.lines[-most_lines:]))
        is_cut = page.start > 0 or len(page.lines) > most_lines or len(text) > most_characters
        heading = "The log's last lines" if is_cut else "The log"
        named = f" ({step})" if len(run.revision.plan.steps) > 1 else ""
        lines += ["", f"{heading}{named}:", text[-most_characters:]]
    return lines
