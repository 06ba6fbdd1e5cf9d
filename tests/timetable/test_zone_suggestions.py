from datetime import datetime

import pytest

from schedapp.timetable.zones import get_zone


def advice(typed):
    with pytest.raises(ValueError, match="is not a time zone") as refused:
        get_zone(typed)
    return str(refused.value).partition("; ")[2]


@pytest.mark.parametrize(
    ("typed", "hours"), [("UTC+2", 2), ("GMT-5", -5), ("+02:00", 2), ("utc + 10", 10), ("+0530", 5.5), ("UTC+0", 0)]
)
def test_the_zone_suggested_for_an_offset_has_that_offset(typed, hours):
    zone = get_zone(advice(typed).split()[3].strip(",?"))
    assert {datetime(2027, month, 1, tzinfo=zone).utcoffset().total_seconds() for month in (1, 7)} == {hours * 3600}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[("PST", "America/Los_Angeles"), ("pdt", "America/Los_Angeles"), ("ET", "America/New_York")],
        *[
            ("CEST", "Europe/Berlin"),
            ("BST", "Europe/London"),
            ("IST", "Asia/Kolkata, Asia/Jerusalem or Europe/Dublin"),
        ],
        *[("Pacific Standard Time", "America/Los_Angeles"), ("Romance Standard Time", "Europe/Paris")],
        *[("Ireland", "Europe/Dublin"), ("Iraq", "Asia/Baghdad")],
        *[("India Standard Time", "Asia/Kolkata"), ("new york", "America/New_York"), ("Europ/Pariss", "Europe/Paris")],
    ],
)
def test_an_abbreviation_a_country_or_a_slip_suggests_its_zone(typed, meant):
    assert advice(typed).startswith(f"did you mean {meant}")


@pytest.mark.parametrize("typed", ["Asia/Mumbai", "Asia/Beijing", "America/Boston", "UTC+25", "Etc/GMT+15", "SGT", ""])
def test_a_zone_that_only_looks_alike_is_not_suggested(typed):
    assert advice(typed) == "use an IANA name such as Europe/London"
