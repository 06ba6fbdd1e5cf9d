"""Reads systemd timers into jobs. `units` finds a unit's files, and `service` reads what it runs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from schedapp.importers.commands import name_for
from schedapp.importers.files import InputFile
from schedapp.importers.job_keys import duration, external_job, named_triggers, slug
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported, filled, schedule_of
from schedapp.importers.systemd.commands import Specifiers
from schedapp.importers.systemd.service import BadSetting, Service, reading, seconds_in
from schedapp.importers.systemd.units import UNNAMED, Setting, Unit, Units
from schedapp.spec.external import DEFAULT_GRACE
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.foreign.on_calendar import from_on_calendar

_INTERVALS = ("OnUnitActiveSec", "OnUnitInactiveSec")
_ONCE = ("OnBootSec", "OnStartupSec", "OnActiveSec")
_OTHER_TIMER_KEYS = ("OnClockChange", "OnTimezoneChange", "WakeSystem", "DeferReactivation")
# What changes nothing about a run.
_HARMLESS = re.compile(r"Description|Documentation|FixedRandomDelay|RemainAfterElapse|Syslog\w+|X-.*")


def read_timers(found: Imported, files: list[InputFile], options: ImportOptions, now: datetime) -> None:
    for units, name, file in _timers_in(files):
        try:
            _read_timer(found, units, name, file, options, now)
        except BadSetting as error:
            found.refuse(error.place, str(error))
        except InvalidInput as error:
            found.refuse(error.problems[0].file, error.problems[0].message)


def _timers_in(files: list[InputFile]) -> Iterator[tuple[Units, str, InputFile]]:
    """Yield each timer once, although it may be linked to, overridden, or named together with its service."""
    in_folder, seen = cache(Units.in_folder), set()
    for file in files:
        if file.path is None or file.path.suffix not in (".timer", ".service"):
            units = Units.in_text(file)
            yield from ((units, name, file) for name in units.timers())
            continue
        folder, name = Path(file.name).parent, file.path.with_suffix(".timer").name
        units = in_folder(folder.parent if folder.suffix in (".wants", ".requires") else folder)
        if (key := (units.path_of(name), name)) not in seen:
            seen.add(key)
            yield units, name, file


def _read_timer(
    found: Imported, units: Units, name: str, file: InputFile, options: ImportOptions, now: datetime
) -> None:
    timer = units.load(name)
    if timer is None or not timer.settings:
        found.leave_out(file.name or name, f"{name} is empty or masked" if timer else f"there is no {name} beside it")
        return
    if name.endswith("@.timer"):
        advice = f"import an instance of it, which is a link or a copy named like {name.replace('@', '@main')}"
        found.leave_out(timer.settings[0].place, f"this is a template; {advice}")
        return
    times = timer.all("Timer", "OnCalendar", *_INTERVALS, *_ONCE)
    if not (schedules := list(_schedules(found, times, timer, options))):
        if not times:
            found.refuse(timer.settings[0].place, "its [Timer] has no OnCalendar or other time")
        return
    place = next(setting.place for setting in times if setting.key not in _ONCE)
    service_name = _service_name(timer)
    service = units.load(service_name)
    if _share_a_time(schedules, now):
        found.warn(place, "two of its times can coincide; systemd then runs it once, but here each trigger is due")
    if is_disabled := units.is_disabled(name):
        found.warn(place, f"{name} is not enabled on this machine, so its trigger starts paused")
    job = {
        "name": _job_name(timer, service),
        "description": _description(service) or _description(timer),
        "triggers": named_triggers("timer", schedules, paused=options.paused or is_disabled),
    }
    accuracy = seconds_in(timer.last("Timer", "AccuracySec"))  # It can start this much late.
    _warn_of_unread(found, [setting for setting in timer.unread() if setting.section == "Timer" or not setting.key])
    if options.external:
        found.add(place, external_job(job, DEFAULT_GRACE + accuracy if accuracy > 60 else None))
    elif service is None or not service.all("Service", "ExecStart"):
        missing = f"{service_name[:80]} has no ExecStart" if service else "its service is not in the input"
        found.leave_out(place, f"{missing}; add that, or import it as external")
    else:
        triggers = job.pop("triggers")
        job |= Service(found, service, options).job_keys()
        # A service never runs twice at once, whichever of its times has come.
        found.add(place, job | {"max_active_runs": 1 if len(triggers) > 1 else None, "triggers": triggers})
        conditions = [setting for setting in timer.unread() if setting.section == "Unit" and setting.key]
        _warn_of_unread(found, conditions + service.unread())


def _schedules(found: Imported, times: list[Setting], timer: Unit, options: ImportOptions) -> Iterator[dict[str, Any]]:
    delays = (seconds_in(timer.last("Timer", key)) for key in ("RandomizedDelaySec", "RandomizedOffsetSec"))
    jitter = duration(math.ceil(sum(delays)))
    is_persistent = timer.flag("Timer", "Persistent")
    for setting in {(each.key, each.value): each for each in times}.values():
        shared = filled({"timezone": options.timezone, "jitter": jitter})
        if setting.key == "OnCalendar":
            try:
                schedules = from_on_calendar(Specifiers(timer.name, False).expand(setting.value), keep_clock_rule=True)
            except ValueError as error:
                found.refuse(setting.place, f"OnCalendar: {error}")
                continue
            for each in schedules:  # Its own keys come first, and its own zone wins.
                yield each | shared | each | {"missed": "latest" if is_persistent else "skip"}
        elif setting.key in _INTERVALS and (seconds := round(seconds_in(setting))):
            if setting.key == "OnUnitInactiveSec" and not options.external:
                found.warn(
                    setting.place, "OnUnitInactiveSec counted from the end of a run; every counts from its start"
                )
            yield {"every": duration(seconds)} | shared
        else:
            found.leave_out(setting.place, f"{setting.key} counts from a start-up, which is not a time")


def _share_a_time(schedules: list[dict[str, Any]], now: datetime) -> bool:
    tables = [schedule_of(keys).timetable(0) for keys in schedules[:50] if len(schedules) > 1 and "every" not in keys]
    dues = [due for table in tables for due in islice(table.fires(now), 100)]
    return len(set(dues)) < len(dues)


def _service_name(timer: Unit) -> str:
    if (setting := timer.last("Timer", "Unit")) is None or timer.name == UNNAMED:
        return timer.name.removesuffix("timer") + "service"
    with reading(setting) as text:
        return Specifiers(timer.name, False).expand(text)


def _job_name(timer: Unit, service: Unit | None) -> str:
    if timer.name != UNNAMED:
        return re.sub(r"[^\w.:@-]+", "-", timer.name.removesuffix(".timer"))
    program = name_for(service.value("Service", "ExecStart").lstrip("-@:+!")) if service else "timer"
    return slug(_description(service) or _description(timer)) or program


def _description(unit: Unit | None) -> str:
    if unit is None:
        return ""
    text = unit.value("Unit", "Description")
    try:
        return Specifiers(unit.name, False).expand(text)
    except ValueError:
        return text


def _warn_of_unread(found: Imported, settings: list[Setting]) -> None:
    by_file = defaultdict[str, list[tuple[str, int | None]]](list)
    for setting in settings:
        if not setting.key:
            found.trap(setting.place, "systemd ignores this line, which is not Name=value")
        elif setting.section == "Install" or _HARMLESS.fullmatch(setting.key):
            continue
        elif setting.section == "Timer" and setting.key not in _OTHER_TIMER_KEYS:
            found.trap(setting.place, f"systemd ignores {setting.key}, which is not a setting of a timer")
        else:
            by_file[setting.file].append((setting.key, setting.line))
    for file, named in by_file.items():
        found.warn_of_keys(file, named)
