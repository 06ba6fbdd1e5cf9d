"""Daily, weekly and monthly schedules picked from lists, and the cron that each stands for."""

import re
from collections.abc import Mapping
from typing import Any

from django.forms import TextInput

from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import MOST_BUSINESS_DAYS
from schedapp.timetable.wording import MONTH_NAMES, WEEKDAY_KEYS, WEEKDAYS, ordinal
from schedapp.web.editor.fields import ChoiceField, MultipleChoiceField, TextField
from schedapp.web.editor.step_fields import DAYS

KINDS = ("daily", "weekly", "monthly")
_NTHS = {"1": "1st", "last": "last"} | {str(nth): ordinal(nth) for nth in range(2, 32)}
_DAY_KINDS = {"day": "day", "business": "business day"} | dict(zip(WEEKDAY_KEYS, WEEKDAYS, strict=True))
_MONTHS = {
    "*": "every month",
    "1,4,7,10": "January, April, July and October",
    "3,6,9,12": "March, June, September and December",
    **{str(number): name for number, name in enumerate(MONTH_NAMES, 1)},
}
FIELDS = {
    "weekdays": MultipleChoiceField("On", DAYS, initial="mon", stored=False),
    "nth": ChoiceField("On the", _NTHS, initial="1", stored=False),
    "day": ChoiceField("Kind of day", _DAY_KINDS, initial="day", stored=False),
    "months": ChoiceField("Of", _MONTHS, initial="*", wide=True, stored=False),
    "time": TextField("At", widget=TextInput({"type": "time"}), initial="09:00", stored=False),
}
_DAY = "|".join(WEEKDAY_KEYS)


def schedule_keys(texts: Mapping[str, str]) -> dict[str, Any]:
    """Return the keys of the schedule that was picked."""
    time = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", texts["time"].strip(), re.ASCII)
    if not time:
        raise InvalidInput("choose a time of day, such as 09:00", "time")
    day, months, weekday, keys = "*", "*", "*", {}
    if texts["kind"] == "weekly":
        if not texts["weekdays"]:
            raise InvalidInput("tick at least one day", "weekdays")
        weekday = texts["weekdays"].replace(" ", "").upper()
    elif texts["kind"] == "monthly":
        nth, kind, months = texts["nth"], texts["day"], texts["months"]
        most = {"day": 31, "business": MOST_BUSINESS_DAYS}.get(kind, 5)
        if nth not in ("last", *map(str, range(1, most + 1))):
            raise InvalidInput(f"a month has at most {most} of these", "nth")
        if kind == "business":
            keys = {"business_day": [-1 if nth == "last" else int(nth)]}
        elif kind == "day":
            day = "L" if nth == "last" else nth
        else:
            weekday = kind.upper() + ("L" if nth == "last" else f"#{nth}")
    return {"cron": f"{int(time[2])} {int(time[1])} {day} {months} {weekday}", **keys}


def field_texts(schedule: Mapping[str, Any]) -> dict[str, str]:
    """Return the picks that make this schedule, or nothing if there are none."""
    found = re.fullmatch(r"([0-5]?\d) ([01]?\d|2[0-3]) (\S+) (\S+) (\S+)", str(schedule.get("cron")).lower())
    if not found or found[4] not in _MONTHS:
        return {}
    minute, hour, day, months, weekday = found.groups()
    time = {"time": f"{hour:0>2}:{minute:0>2}"}
    monthly = time | {"kind": "monthly", "months": months}
    if positions := schedule.get("business_day"):
        is_plain = day == weekday == "*" and len(positions) == 1 and positions[0] >= -1
        return monthly | {"day": "business", "nth": str(positions[0]).replace("-1", "last")} if is_plain else {}
    if weekday == "*" and re.fullmatch(r"[1-9]|[12]\d|3[01]|l", day):
        return monthly | {"day": "day", "nth": day.replace("l", "last")}
    if day == "*" and (nth := re.fullmatch(f"({_DAY})(?:l|#([1-5]))", weekday)):
        return monthly | {"day": nth[1], "nth": nth[2] or "last"}
    if day == months == "*" and re.fullmatch(f"(({_DAY}),?)+", weekday):
        return time | {"kind": "weekly", "weekdays": weekday.replace(",", ", ")}
    return time | {"kind": "daily"} if day == months == weekday == "*" else {}
