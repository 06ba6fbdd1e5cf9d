"""Reads the schedules of GitHub Actions workflows. Only GitHub can run a workflow, so each job is external."""

import re
from datetime import datetime
from itertools import pairwise
from typing import Any

from schedapp.importers.files import InputFile
from schedapp.importers.job_keys import external_job, named_triggers, slug
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported
from schedapp.importers.yaml_lines import BadValue, Node, documents_in
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.zones import get_zone

_GRACE_SECONDS = 3600  # GitHub starts scheduled workflows late when it is busy, and promises no limit.
_LEAST_MINUTES_APART = 5


def read_workflows(found: Imported, files: list[InputFile], options: ImportOptions, now: datetime) -> None:
    for file in files:
        for workflow in documents_in(found, file):
            try:
                _read_workflow(found, workflow, options)
            except BadValue as error:
                found.refuse(error.place, str(error))


def _read_workflow(found: Imported, workflow: Node, options: ImportOptions) -> None:
    events = workflow["on"]
    if not isinstance(events.value, dict) or not events["schedule"]:
        found.leave_out(events.place, "this workflow has no schedule")
        return
    schedules = []
    for entry in events["schedule"]:
        try:
            schedules.append(_schedule(found, entry))
        except ValueError as error:
            found.refuse(entry.place, str(error))
    if not schedules:
        return
    if others := [events[key] for key in events.value if key != "schedule"]:
        named = [(node.key, node.line) for node in others]
        found.warn_of_keys(workflow.file.name, named, "only its schedule is watched, and not its runs on")
    title, path = workflow["name"].text(), workflow.file.path
    job = {
        # A piped workflow has no file name, and must get the same name as it does from its file.
        "name": slug(title) or slug(path.stem if path else "") or "workflow",
        "description": title,
        "triggers": named_triggers("schedule", schedules, paused=options.paused),
    }
    found.add(events["schedule"].place, external_job(job, _GRACE_SECONDS))


def _schedule(found: Imported, entry: Node) -> dict[str, Any]:
    parts = entry["cron"].text().split()
    if len(parts) != 5 or re.search(r"(?i)[#?]|(?<!ju)l\b", " ".join(parts)):
        raise ValueError("GitHub takes a cron of five fields, with no presets such as @daily, and no ?, L or #")
    pattern = parse_cron(" ".join(parts))
    # GitHub's documented rule for a skipped time is our default, `shift`.
    zone = get_zone(entry["timezone"].text() or "UTC").key
    if any(later - minute < _LEAST_MINUTES_APART for minute, later in pairwise(pattern.minutes)):
        kept = [pattern.minutes[0]]
        for minute in pattern.minutes:
            if minute - kept[-1] >= _LEAST_MINUTES_APART:
                kept.append(minute)
        is_even = kept == list(range(0, 60, _LEAST_MINUTES_APART))
        parts[0] = f"*/{_LEAST_MINUTES_APART}" if is_even else ",".join(map(str, kept))
        found.trap(entry.place, f"GitHub runs a schedule at most every 5 minutes, so this is read as {' '.join(parts)}")
    for node in entry.unread({}):
        found.trap(node.place, f"GitHub knows only cron and timezone here, and not {node.key}")
    return {"cron": " ".join(parts), "timezone": zone}
