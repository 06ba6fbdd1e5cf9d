"""`schedapp check`: what is wrong with the schedules in some files, whichever system they are for."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from schedapp.importers.files import InputFile, files_below, read_files
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import file_and_line, place_of, schedule_of
from schedapp.importers.sources import SOURCES, YAML_SUFFIXES, Source
from schedapp.spec.base import keys_of
from schedapp.spec.definitions import DefinitionFile, Definitions
from schedapp.spec.events import BY_SCHEDULE
from schedapp.spec.files.limits import DEFINITION_KEYS
from schedapp.spec.preview.fires import Preview, preview
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.clock_effects import EffectKind
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.instants import DAY, to_instant
from schedapp.timetable.lint.findings import FindingKind
from schedapp.timetable.start_minutes import start_minutes
from schedapp.timetable.tally import Tally
from schedapp.timetable.wording import join_words, local_moment
from schedapp.timetable.zones import get_zone

CODES = ("invalid", "trap", "pile_up", *EffectKind, *FindingKind)
_PILE_UP_MINUTES = 32 * DAY // 60  # Long enough to hold every day of a month.
_MOST_NAMED = 8
_MOST_PILE_UPS = 20
_OUR_KEY = re.compile(rf'(?:^\ufeff?|")(?:{"|".join(DEFINITION_KEYS)})"?\s*:', re.MULTILINE)


@dataclass(frozen=True)
class CheckFinding:
    place: str
    code: str
    message: str
    job: str | None = None


@dataclass(frozen=True)
class _Schedule:
    place: str
    job: str
    spec: ScheduleSpec
    runs_in: str


@dataclass
class Report:
    schedules: int = 0
    findings: list[CheckFinding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def check(paths: list[Path], now: datetime, *, timezone: str | None, pile_up: int) -> Report:
    report, files = Report(), _files_by_source(paths)
    schedules, calendars = _own_schedules(report, files.pop(None, []))
    for source, its_files in files.items():
        assert source
        zone = timezone if "timezone" in source.options else None
        found = read_files(source, its_files, ImportOptions.parse({"external": True, "timezone": zone}), now)
        for notice in found.notices:
            if notice.is_mistake:
                report.findings.append(
                    CheckFinding(notice.place, "invalid" if notice.is_left_out else "trap", notice.message)
                )
            elif notice.is_left_out:
                report.unchecked.append(f"{notice.place}: not checked: {notice.message}")
        for place, job in zip(found.places, found.jobs, strict=True):
            for trigger in job["triggers"]:
                schedules.append(_Schedule(place, job["name"], schedule_of(trigger), source.runs_in))
    previews: dict[str, Preview] = {}
    by_system = defaultdict[str, list[tuple[_Schedule, Preview]]](list)
    for schedule in schedules:
        if missing := [name for name in schedule.spec.calendar if name not in calendars]:
            report.unchecked.append(
                f"{schedule.place}: not checked: the calendar {missing[0]} is in none of these files"
            )
            continue
        if (key := json.dumps(schedule.spec.own_schedule())) not in previews:
            previews[key] = preview(schedule.spec, now, 1, calendars=calendars)
        report.schedules += 1
        report.findings += _findings(schedule, previews[key])
        by_system[schedule.runs_in].append((schedule, previews[key]))
    for together in by_system.values():
        report.findings += _pile_ups(together, to_instant(now), pile_up)
    report.findings = sorted(dict.fromkeys(report.findings), key=lambda finding: file_and_line(finding.place))
    return report


def _findings(schedule: _Schedule, coming: Preview) -> Iterator[CheckFinding]:
    spec = schedule.spec
    # Neither an hourly job nor another system's interval was meant for a time of day.
    is_hourly = spec.cron and not spec.fires_once and len(parse_cron(spec.cron).hours) == 24
    has_no_time_of_day = is_hourly or (spec.every and schedule.runs_in != "schedapp")
    for warning in coming.warnings:
        if not (warning.effect and has_no_time_of_day):
            yield CheckFinding(schedule.place, warning.code, warning.message, schedule.job)


def _files_by_source(paths: list[Path]) -> dict[Source | None, list[InputFile]]:
    """Group the files by the scheduler that they are for. schedapp's own are under None."""
    files = defaultdict[Source | None, dict[Path | None, InputFile]](dict)
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (it never raises)
            for file in files_below(path, SOURCES.values()):
                source = file.source
                is_wanted = source.looks_at(file.path or path) if source else _is_ours(file)
                if is_wanted:
                    files[source][file.path] = file
            continue
        file = InputFile.at(path)
        if not (source := file.source) and not _OUR_KEY.search(file.text()):
            kinds = ", ".join(each.noun for each in SOURCES.values())
            raise InvalidInput([Problem(f"this is not {kinds} or a file of definitions", file=file.name)])
        files[source][file.path] = file
    return {source: list(named.values()) for source, named in files.items()}


def _is_ours(file: InputFile) -> bool:
    """Other tools' files have `jobs` or `schedules` too, so one of ours must have triggers, or only our keys."""
    text = file.content.decode(errors="replace")
    if not (file.name.lower().endswith(YAML_SUFFIXES) and _OUR_KEY.search(text)):
        return False
    has_triggers = bool(re.search(r'\btriggers"?\s*:', text))
    try:
        data = file.data()
    except InvalidInput:
        return has_triggers
    keys = {key for key in data if not key.startswith(("x-", "$"))} if isinstance(data, dict) else set()
    return has_triggers if "jobs" in keys else bool(keys) and keys <= keys_of(Definitions)


def _own_schedules(report: Report, files: list[InputFile]) -> tuple[list[_Schedule], dict[str, Any]]:
    """Return the schedules and the calendars. A named schedule counts once for each trigger that uses it."""
    read: list[tuple[InputFile, Definitions]] = []
    for file in files:
        try:
            read.append((file, DefinitionFile.read(file.data(), "check").definitions))
        except InvalidInput as error:
            for problem in file.locate(error).problems:
                message = ": ".join(filter(None, [problem.field, problem.message]))
                report.findings.append(CheckFinding(place_of(file.name, problem.line), "invalid", message))
    unused = {
        each.name: _Schedule(place_of(file.name, file.line(("schedules", index))), each.name, each, "schedapp")
        for file, definitions in read
        for index, each in enumerate(definitions.schedules)
    }
    named, schedules = dict(unused), []
    for file, definitions in read:
        for job_index, job in enumerate(definitions.jobs):
            for index, trigger in enumerate(job.triggers):
                place = place_of(file.name, file.line(("jobs", job_index, "triggers", index)))
                runs_in = job.name if job.external else "schedapp"  # Nothing says which machine runs it.
                if trigger.schedule in named:
                    schedules.append(_Schedule(place, job.name, named[trigger.schedule].spec, runs_in))
                    unused.pop(trigger.schedule, None)
                elif trigger.schedule:
                    report.unchecked.append(
                        f"{place}: not checked: the schedule {trigger.schedule} is in none of these files"
                    )
                elif trigger.automation == BY_SCHEDULE:
                    schedules.append(_Schedule(place, job.name, ScheduleSpec.parse(trigger.own_schedule()), runs_in))
    calendars = {each.name: each.written() for _, definitions in read for each in definitions.calendars}
    return [*schedules, *unused.values()], calendars


def _pile_ups(schedules: list[tuple[_Schedule, Preview]], now: int, least: int) -> Iterator[CheckFinding]:
    """Yield the busiest minute, then the busiest among the jobs that were not in it, and so on."""
    start = now // 60 * 60 + 60
    span = [(start, start + _PILE_UP_MINUTES * 60 - 1)]
    masks: dict[int, int] = {}
    jobs = []
    for schedule, coming in schedules:
        # Jitter spreads the starts, and an interval with no start has no known minute.
        if schedule.spec.jitter <= 60 and not schedule.spec.needs_anchor:
            if id(coming) not in masks:
                masks[id(coming)] = start_minutes(coming.table, 0, span, start, _PILE_UP_MINUTES)
            # A job that starts in most minutes has no quieter one to move to.
            if (mask := masks[id(coming)]).bit_count() <= _PILE_UP_MINUTES // 2:
                jobs.append((schedule, mask))
    for _ in range(_MOST_PILE_UPS):
        tally = Tally()
        for _, mask in jobs:
            tally.add(mask)
        totals = tally.totals(_PILE_UP_MINUTES)
        if (most := max(totals)) < least:
            return
        minute = totals.index(most)
        piled = [schedule for schedule, mask in jobs if mask >> minute & 1]
        jobs = [(schedule, mask) for schedule, mask in jobs if not mask >> minute & 1]
        names = [schedule.job for schedule in piled[:_MOST_NAMED]]
        names += [f"{most - len(names):,} more"] if most > len(names) else []
        moment = local_moment(start + minute * 60, get_zone(piled[0].spec.timezone))
        message = f"{most:,} jobs start together in {piled[0].runs_in} on {moment}: {join_words(names)}."
        yield CheckFinding(piled[0].place, "pile_up", f"{message} Move some to other minutes.")
