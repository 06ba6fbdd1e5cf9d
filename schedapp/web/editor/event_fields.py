"""The fields of each kind of event. `ScheduleForm` offers them beside the kinds of schedule."""

from typing import Any, NamedTuple

from schedapp.web.editor.fields import Fields


class EventKind(NamedTuple):
    label: str
    fields: Fields  # Each sets the event's key, or a key beneath it.
    untouched: Any = None  # What the key is if no field is filled in. None means that one must be.


def event_kinds() -> dict[str, EventKind]:
    """Return one for each of `EVENT_KEYS`."""
    return {}
