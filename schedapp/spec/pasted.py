"""Another tool's spelling under a schedule's key. Previews and forms translate it, and definitions refuse it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from schedapp.spec.problems import InvalidInput
from schedapp.spec.values import read_number
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.durations import parse_duration
from schedapp.timetable.rrule.parts import parse_rrule, split_start

if TYPE_CHECKING:
    from schedapp.timetable.foreign.reading import Reading

ONCE = "@once"
_OWN_READERS: dict[str, Callable[[str], object]] = {
    "cron": lambda text: text.strip().lower() == ONCE or parse_cron(text),
    # As an interval, 1:30 is a mistyped length, and not systemd's time of day.
    "every": lambda text: text.strip().replace(":", "").isdigit() or parse_duration(read_number(text)),
    "rrule": lambda text: parse_rrule(split_start(text)[0]),
}


def find_pasted(keys: dict[str, Any], seed: str = "") -> tuple[str, list["Reading"]]:
    """Return the key whose text is another tool's, and its readings. A text that we accept as it is has none."""
    for key, read in _OWN_READERS.items():
        if isinstance(text := keys.get(key), str):
            try:
                read(text)
            except ValueError:
                from schedapp.timetable.foreign.readings import readings

                try:
                    return key, readings(text, seed)
                except ValueError as error:
                    raise InvalidInput(str(error), key) from None
    return "", []


def refuse_pasted(keys: dict[str, Any]) -> None:
    key, found = find_pasted(keys)
    if found:
        raise _refusal(key, found)


def translated(keys: dict[str, Any], seed: str = "") -> dict[str, Any]:
    """Return the keys with a pasted text replaced by what it means. One that has two readings is refused with both."""
    key, found = find_pasted(keys, seed)
    if len(found) > 1:
        raise _refusal(key, found)
    if not found:
        return keys
    return {name: value for name, value in keys.items() if name != key} | found[0].keys


def shown_readings(keys: dict[str, Any], seed: str = "") -> list["Reading"]:
    """Return what a preview tells of the text. It also warns of another way to read one that we accept."""
    from schedapp.timetable.foreign.crons import with_year_last

    return find_pasted(keys, seed)[1] or with_year_last(str(keys.get("cron")))


def _refusal(key: str, found: list["Reading"]) -> InvalidInput:
    from schedapp.timetable.foreign.readings import refusal

    return InvalidInput(refusal(found), key)
