"""Named sets of days on which a schedule does not fire."""

from schedapp.spec.base import Name, Spec, Text


class CalendarSpec(Spec):
    name: Name
    description: Text = ""
