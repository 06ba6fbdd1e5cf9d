"""Advice for text that is not a zone's name. A suggestion must mean the same, and not only look alike."""

import re
from datetime import datetime
from difflib import get_close_matches

from tzlocal.windows_tz import win_tz

from schedapp.timetable.wording import join_words
from schedapp.timetable.zones import TZDATA, get_zone, zone_names

# The zones that an abbreviation, an offset or a large country most likely stands for.
BEST_KNOWN = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage"),
    *("America/Toronto", "America/Vancouver", "America/Halifax", "America/St_Johns", "America/Mexico_City"),
    *("America/Sao_Paulo", "America/Argentina/Buenos_Aires", "Pacific/Honolulu", "Pacific/Auckland"),
    *("Europe/London", "Europe/Lisbon", "Europe/Berlin", "Europe/Madrid", "Europe/Athens", "Europe/Moscow"),
    *("Asia/Kolkata", "Asia/Jerusalem", "Europe/Dublin", "Asia/Tehran", "Asia/Dubai", "Asia/Karachi"),
    *("Asia/Kathmandu", "Asia/Jakarta", "Asia/Shanghai", "Asia/Hong_Kong", "Asia/Tokyo", "Asia/Seoul"),
    *("Australia/Sydney", "Australia/Adelaide", "Australia/Perth", "Africa/Lagos", "Africa/Johannesburg"),
    *("Africa/Maputo", "Africa/Nairobi"),
)
_SEASONS = (datetime(2100, 1, 15), datetime(2100, 7, 15))  # Far ahead, where only the rules now in force apply.
_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])_?(\d\d?):?(\d\d)?", re.ASCII)
_USUAL_ADVICE = "use an IANA name such as Europe/London"


def suggest_zone(wanted: str) -> str:
    """`wanted` is in lower case, with `_` for spaces."""
    clocks = {name: [moment.replace(tzinfo=get_zone(name)) for moment in _SEASONS] for name in BEST_KNOWN}
    if offset := _OFFSET.fullmatch(wanted.replace("−", "-")):
        return _for_offset(offset[1], int(offset[2]), int(offset[3] or 0), clocks)
    words = re.sub(r"(_standard|_daylight|_summer)?_time$", "", wanted)
    abbreviation = (f"{words[0]}st" if words in ("et", "ct", "mt", "pt") else words).upper()
    found = [name for name, seasons in clocks.items() if any(clock.tzname() == abbreviation for clock in seasons)]
    place = words.rpartition("/")[2]
    found = found or _of_country(place)
    if not found and (same := windows_zone(wanted)):
        found = [same]
    if not found:
        cities = {key.rpartition("/")[2]: name for key, name in zone_names().items() if not re.search(r"\d", key)}
        cities = {city: name for city, name in cities.items() if len(city) > 3}  # One letter off is another zone.
        found = [cities[city] for city in get_close_matches(place, cities, n=1, cutoff=0.8)]
    return f"did you mean {join_words(found[:4], 'or')}?" if found else _USUAL_ADVICE


def windows_zone(name: str) -> str | None:
    """Return the IANA name for one of Windows's, such as `W. Europe Standard Time`."""
    wanted = name.strip().lower().replace("_", " ")
    return next((zone for windows, zone in win_tz.items() if windows.lower() == wanted), None)


def _for_offset(sign: str, hours: int, minutes: int, clocks: dict[str, list[datetime]]) -> str:
    if not hours and not minutes:
        return "did you mean UTC?"
    offset = f"{sign}{hours:02}{minutes:02}"
    if not minutes and hours <= (14 if sign == "+" else 12):
        fixed = f"Etc/GMT{'-' if sign == '+' else '+'}{hours}"
        return f"did you mean {fixed}, which is UTC{sign}{hours} all year? If your clocks change, {_USUAL_ADVICE}"
    found = [name for name, seasons in clocks.items() if any(f"{clock:%z}" == offset for clock in seasons)]
    return f"did you mean {join_words(found, 'or')}?" if found else _USUAL_ADVICE


def _of_country(place: str) -> list[str]:
    countries = {name.lower().replace(" ", "_"): code for code, name in _rows("iso3166.tab")}
    zones = [zone for code, _, zone, *_ in _rows("zone.tab") if code == countries.get(place)]
    return [zone for zone in zones if zone in BEST_KNOWN] or zones


def _rows(table: str) -> list[list[str]]:
    lines = (TZDATA / "zoneinfo" / table).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]
