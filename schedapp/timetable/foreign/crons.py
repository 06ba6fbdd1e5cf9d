"""The dialects of cron that differ from ours. Each reader returns nothing for a text that is not in its dialect."""

import re
from contextlib import suppress
from random import Random
from typing import Any

from schedapp.timetable.cron import fields
from schedapp.timetable.cron.fields import CronError, Field, parse_values, parse_weekdays
from schedapp.timetable.cron.pattern import CronPattern, parse_cron
from schedapp.timetable.foreign.matches import Matches, Values, cron_field, schedules_for, weekday_field
from schedapp.timetable.foreign.reading import Reading

_HASH = re.compile(r"H(?:\(([0-9]+)-([0-9]+)\))?(?:/([0-9]+))?")
# Jenkins chooses only among the days that every month has, and counts Sunday once.
_HASHED_FIELDS = (
    (fields.MINUTE, 59),
    (fields.HOUR, 23),
    (fields.DAY_OF_MONTH, 28),
    (fields.MONTH, 12),
    (fields.UNIX_WEEKDAY, 6),
)
_LINE = re.compile(r"(@[A-Za-z]+|[0-9*]\S*(?:\s+\S+){4})\s+(\S.*)", re.DOTALL)
_WEEKDAY = re.compile(r"(?i)(sun|mon|tue|wed|thu|fri|sat)([a-z]?|[a-z]*day)([,/#-]\S*)?")
_SIXTH_FIELD = re.compile(r"[0-9*?/,-][0-9*?/,#Ll-]*|[A-Z0-9,#-]+")  # Even if mistyped, it is no command.
_SYSTEM_USER = re.compile(r"(root|www-data|nobody|daemon|apache|ubuntu|ec2-user)\s+(\S.*)", re.DOTALL)


def from_aws(text: str) -> list[Reading]:
    wrapped = re.fullmatch(r"cron ?\((.*)\)", text, re.IGNORECASE)
    parts = (wrapped[1] if wrapped else text).upper().split()
    # Quartz's six fields have none of these signs, so a slip in them is not taken for AWS's.
    is_bare = len(parts) == 6 and (
        "?" in (parts[2], parts[4]) or _WEEKDAY.fullmatch(parts[4]) or re.match(r"2[01][0-9]{2}", parts[5])
    )
    if not wrapped and not (is_bare and re.fullmatch(r"[0-9*/,-]+", parts[5])):
        return []
    if len(parts) != 6:
        raise CronError(f"it needs six fields (minute hour day month weekday year), and has {len(parts)}")
    year = re.sub(r"-21[0-9]{2}", f"-{fields.YEAR.high}", parts.pop())
    quartz = " ".join(["0", *parts] if year == "*" else ["0", *parts, year])
    dates = (pattern := parse_cron(quartz)).dates
    keys = {"cron": quartz} if dates.special_days or dates.special_weekdays else _plainest(pattern)
    notes = ["AWS has no seconds, puts the year last and counts Sunday as 1.", "Its usual zone is UTC, so check yours."]
    return [Reading("AWS's cron", keys, notes)]


def _plainest(pattern: CronPattern) -> dict[str, Any]:
    """Return the keys for the times that fit every field of a pattern that has no special days."""

    def unless_all(values: tuple[int, ...], count: int) -> Values:
        return values if len(values) < count else None

    dates = pattern.dates
    matches = Matches(
        seconds=pattern.seconds,
        minutes=unless_all(pattern.minutes, 60),
        hours=unless_all(pattern.hours, 24),
        days=unless_all(dates.days, 31),
        months=unless_all(dates.months, 12),
        years=dates.years,
        weekdays=unless_all(_from_monday(dates.weekdays), 7),
    )
    return schedules_for(matches, fixed_time=False)[0]


def _from_monday(weekdays: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted((day - 1) % 7 for day in weekdays))


def from_jenkins(text: str, seed: str) -> list[Reading]:
    parts = text.upper().split()
    if len(parts) != 5 or not any(_HASH.fullmatch(item) for part in parts for item in part.split(",")):
        return []
    chance = Random(" ".join([seed, *parts]))
    chosen = [
        ",".join(_choose(item, field, high, chance) for item in part.split(","))
        for part, (field, high) in zip(parts, _HASHED_FIELDS, strict=True)
    ]
    keys, dates = {"cron": " ".join(chosen)}, (pattern := parse_cron(" ".join(chosen))).dates
    if dates.special_days or dates.special_weekdays:
        raise CronError("Jenkins has no L or # in its day fields")
    note = "Each H stands for a steady value. The editor chooses it from the job's name, and saves it as a number."
    # Unlike cron, Jenkins wants both day fields to match.
    return [Reading("Jenkins's cron", _plainest(pattern) if dates.either else keys, (note,))]


def _choose(item: str, field: Field, high: int, chance: Random) -> str:
    if not (found := _HASH.fullmatch(item)):
        return item
    allowed = parse_values(f"{found[1] or field.low}-{found[2] or high}", field, False)
    if not found[3]:
        return str(chance.choice(allowed))
    if not 1 <= (step := int(found[3])) <= len(allowed):
        raise CronError(f"the {field.name} step in {item} must be from 1 to {len(allowed)}")
    return cron_field(allowed[chance.randrange(step) :: step], field, may_use_star=False)


def from_numbered_weekday(text: str) -> list[Reading]:
    """Six fields with a weekday's number and no `?`, which tools count in two ways."""
    parts = text.upper().split()
    if len(parts) != 6 or parts[3] != "*" or not re.match(r"[0-7]", parts[5]):
        return []
    found = []
    for tool, quartz in (("Spring's cron, where 1 is Monday", False), ("Quartz's cron, where 1 is Sunday", True)):
        with suppress(CronError):
            cron = " ".join([*parts[:3], "?", parts[4], _named_weekdays(parts[5], quartz)])
            parse_cron(cron)
            found.append(Reading(tool, {"cron": cron}))
    return found


def _named_weekdays(text: str, quartz: bool) -> str:
    plain, special = parse_weekdays(text, quartz)
    names = [weekday_field(_from_monday((day,))) + (f"#{nth}" if nth else "L") for day, nth in special]
    return ",".join([weekday_field(_from_monday(plain)), *names] if plain else names)


def with_year_last(cron: str) -> list[Reading]:
    """Return both readings of a valid expression such as `0 12 * * * *`, with ours first, or else nothing."""
    if found := re.fullmatch(r"([0-9]+ [0-9]+ [0-9*]+ \* \*) \*", " ".join(cron.split())):
        with suppress(CronError):
            parse_cron(found[1])
            return [
                Reading("a cron with the seconds first", {"cron": found[0]}),
                Reading("a cron with the year last", {"cron": found[1]}),
            ]
    return []


def from_crontab_line(text: str) -> list[Reading]:
    found = _LINE.fullmatch(text)
    word = found[2].split()[0] if found else ""
    if not found or _WEEKDAY.fullmatch(word) or (_SIXTH_FIELD.fullmatch(word) and word != "#"):
        return []
    cron, command, notes = " ".join(found[1].split()), found[2], []
    if "\n" in command:
        raise CronError("there are several lines; paste one, or use `schedapp import crontab`")
    parse_cron(cron)
    if command.startswith("#"):
        return [Reading("a crontab line", {"cron": cron})]
    if system := _SYSTEM_USER.fullmatch(command):
        command = system[2]
        notes.append(f"{system[1]} is taken for the user that cron runs it as, which is not part of the command.")
    if re.search(r"(?<!\\)%", command):
        notes.append("Cron would cut the command at its first %, and send it the rest as input. Here % is only text.")
    return [Reading("a crontab line", {"cron": cron}, tuple(notes), command.replace(r"\%", "%"))]
