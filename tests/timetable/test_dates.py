from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.parameters import ValueType
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.date_ranges import join_range, split_range
from schedapp.timetable.dates import AmbiguousDate, read_date


@pytest.mark.parametrize(
    "typed",
    [
        *("2028-03-15", "2028/3/15", "2028.3.15", "20280315", "2028‑03‑15", "２０２８/３/１５", "2028 Mar 15"),
        *("15 Mar 2028", "15.03.2028", "15/03/2028", "3/15/2028", "15-Mar-2028", "15. March 2028", "15MAR2028"),
        *(
            "March 15, 2028",
            "Wed 15 Mar 2028",
            "Wednesday, March 15th, 2028",
            "15th of march 2028",
            "15\xa0Mar\xa02028",
        ),
    ],
)
def test_a_date_is_read_however_it_is_spelled(typed):
    assert ScheduleSpec.parse({"cron": "@daily", "end": typed}).end == "2028-03-15"
    assert ValueType(type="date").fit(typed) == "2028-03-15"
    assert blackout(f"{typed} - {typed} Audit") == ("2028-03-15", "2028-03-15", "Audit")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2028/3/4 9:30", "2028-03-04T09:30:00"),
        ("2028-3-4t9:30z", "2028-03-04T09:30:00+00:00"),
        ("2028-03-04 09:30 UTC", "2028-03-04T09:30:00+00:00"),
        ("2028-03-04 09:30:15.5 -05:00", "2028-03-04T09:30:15.500000-05:00"),
        ("2028-03-04 09:30 UTC+2", "2028-03-04T09:30:00+02:00"),
        ("Sat, 04 Mar 2028 09:30:00 GMT-0500", "2028-03-04T09:30:00-05:00"),
        ("3/15/2028 12:00 AM", "2028-03-15T00:00:00"),
        ("15 Mar 2028 at 2pm", "2028-03-15T14:00:00"),
        ("09:00 on Wed 15 Mar 2028", "2028-03-15T09:00:00"),
        ("4.4.2028 17:00", "2028-04-04T17:00:00"),
    ],
)
def test_a_time_keeps_its_hour_and_its_offset(typed, meant):
    assert read_date(typed).isoformat() == meant


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        *[(text, "write 2028-03-04 for 4 March or 2028-04-03 for 3 April") for text in ("03/04/2028", "3.4.2028 9:00")],
        *[(text, "a year of four digits") for text in ("15 Mar", "Mar 2028", "15/03/28", "2028", "09:30", "Monday")],
        *[(text, "time is unclear") for text in ("15 Mar 2028 09", "15 Mar 2028 09:00 17:00", "15 Mar 2028 2h")],
        *[(text, "is not a date") for text in ("", "soon", "46000", "2028/15/03", "2027-01-10 - 2027-02-20", "9" * 99)],
        *[(text, "is not a date") for text in ("2028-03-15 09.30", "2028-03-15+02:00", "15.03.2028 9.30")],
        ("30 Feb 2028", "out of range"),
        ("Mon 15 Mar 2028", "that day is a Wednesday"),
        ("15 Mar 2028 09:00 EST", "EST is not an offset"),
    ],
)
def test_nothing_is_guessed(typed, words):
    with pytest.raises(ValueError, match=words):
        read_date(typed)


@given(st.dates(date(1970, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%a %d %b %Y"]))
def test_a_date_is_read_rightly_or_called_ambiguous(day, form):
    if form[1] in "dm" and day.day <= 12 and day.day != day.month:
        with pytest.raises(AmbiguousDate):
            read_date(f"{day:{form}}")
    else:
        assert read_date(f"{day:{form}}") == day


def blackout(line):
    [found] = CalendarSpec.parse({"name": "c", "blackouts": line}).blackouts
    return found.first, found.last, found.name


@pytest.mark.parametrize(
    "between",
    ["..", " .. ", "...", "…", " - ", "-", " – ", "–", "—", " to ", " Until ", " through ", " ", "\t", "/", " → "],
)
def test_a_blackout_covers_its_whole_range(between):
    assert blackout(f"2027-01-10{between}2027-02-20 Freeze") == ("2027-01-10", "2027-02-20", "Freeze")
    assert blackout(f"from 10 Jan 2027{between}Feb 20, 2027") == ("2027-01-10", "2027-02-20", "")


@pytest.mark.parametrize(
    ("rest", "name"),
    [
        *[
            (f" {name}", name)
            for name in ("Year end 2027", "Release 2.1 – part ½", "Today", "May Day", 'The "big" one')
        ],
        *[(" - Audit", "Audit"), (", Audit", "Audit"), (' "4 July"', "4 July"), (' The "move"', 'The "move"')],
    ],
)
def test_the_rest_of_a_blackout_is_its_name(rest, name):
    assert blackout(f"2027-01-10{rest}") == ("2027-01-10", None, name)


@pytest.mark.parametrize(
    "rest",
    [
        *(" - 02-20 Freeze", " to 20 Feb", " - Feb 20", " until Friday", ", 2027-01-17", " - 2027-02-30", ".."),
        *(" Freeze until 2027-02-20", " 2027-01-11 2027-01-12", " for 3 weeks", " - 03/04/2027", " 09:00 - 17:00"),
    ],
)
def test_more_dates_are_never_taken_for_a_name(rest):
    with pytest.raises(InvalidInput, match=r"could be dates or a name|ambiguous|whole days"):
        blackout(f"2027-01-10{rest}")


@given(
    st.lists(st.sampled_from(["-", "to", "2027-02-20", "4", "July", '"a"', '"', "Freeze", ":", "09:00"]), max_size=4)
)
def test_any_name_survives_being_shown_and_read_again(words):
    for last in (None, "2027-01-12"):
        assert split_range(join_range("2027-01-10", last, " ".join(words))) == ("2027-01-10", last, " ".join(words))
