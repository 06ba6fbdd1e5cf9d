from enum import StrEnum, auto


class Occasion(StrEnum):
    """Why an alert is sent. Rules can list all but the last two under `on`."""

    FAILED = auto()
    RECOVERED = auto()
    LATE = auto()
    LONG = auto()
    MISSED = auto()
    SKIPPED = auto()
    OUTPUT = auto()
    OUT_OF_TOUCH = auto()
    TEST = auto()
