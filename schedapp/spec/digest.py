"""When a channel gets its weekly digest: `Monday 09:00 Europe/Berlin`."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator

from schedapp.spec.base import Text
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.wording import WEEKDAYS
from schedapp.timetable.zones import get_zone

_WRITTEN = re.compile(r"(?ai)([a-z]{3,}?)s?,?(?: (?:at )?([01]?\d|2[0-3]):([0-5]\d))?(?: ([a-z]\S*))?")


def _normalised(text: str) -> str:
    if (text := " ".join(text.split())).lower() in ("", "off"):
        return ""
    found = _WRITTEN.fullmatch(text)
    day = found and next((day for day in WEEKDAYS if day.lower().startswith(found[1].lower())), None)
    if not found or not day:
        raise ValueError("write a day, a 24-hour time and a zone, such as Monday 09:00 Europe/Berlin; or off")
    return f"{day} {found[2] or '9':0>2}:{found[3] or '00'} {get_zone(found[4] or 'UTC').key}"


DigestTime = Annotated[Text, AfterValidator(_normalised)]  # Empty for none.


def next_digest(digest: str, after: datetime) -> datetime | None:
    if not digest:
        return None
    day, clock, zone = digest.split()
    schedule = ScheduleSpec.parse({"cron": f"{clock[3:]} {clock[:2]} * * {day[:3]}", "timezone": zone})
    return next(schedule.timetable(0, {}).fires(after))
