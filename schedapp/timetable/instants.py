"""Conversions between datetimes and the whole seconds that rules work in."""

from datetime import UTC, date, datetime, timedelta

DAY = 86_400
YEAR = 366 * DAY
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EPOCH_ORDINAL = EPOCH.toordinal()
LAST_YEAR = 9998  # Leaves room to add any zone's offset without overflowing datetime.
END_OF_TIME = (date(LAST_YEAR + 1, 1, 1).toordinal() - EPOCH_ORDINAL) * DAY


def to_instant(moment: datetime) -> int:
    """The whole second that holds `moment`."""
    if moment.tzinfo is None:
        raise ValueError(f"{moment.isoformat()} has no time zone; give it one, such as tzinfo=UTC")
    elapsed = moment - EPOCH
    return elapsed.days * DAY + elapsed.seconds


def to_datetime(instant: int) -> datetime:
    return EPOCH + timedelta(0, instant)


def to_date(day: int) -> date:
    """The date of a day counted from 1970-01-01."""
    return date.fromordinal(day + EPOCH_ORDINAL)
