from datetime import date
from itertools import islice

import holidays
import pytest

from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.preview.answer import PreviewQuestion, answer
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.calendars import open_days
from schedapp.timetable.days import to_day
from schedapp.web.editor.countries import countries
from tests.support.schedules import timetable
from tests.support.world import utc


def reason(places, day, **keys):
    closures = CalendarSpec.parse({"name": "c", "holidays": places, **keys}).closures()
    found = closures.reason(number := to_day(date.fromisoformat(day)))
    assert (number in open_days(closures)) == (found is None)
    return found


@pytest.mark.parametrize(
    ("place", "is_closed"),
    [("NYSE", True), ("xnys", True), ("ECB", True), ("US", False), ("HK", True), ("HK:public", False)],
)
def test_good_friday_closes_markets_and_hong_kong(place, is_closed):
    assert reason(place, "2026-04-03") == ("Good Friday" if is_closed else None)


def test_a_category_adds_to_the_public_holidays():
    assert [bool(reason(place, "2026-12-31")) for place in ("JP", "jp: Bank")] == [False, True]
    assert reason("SE:bank", "2026-12-25") == "Christmas Day"
    with pytest.raises(InvalidInput, match="JP has no category 'school'; use bank, public or working_weekends"):
        reason("JP:school", "2026-12-31")


def test_a_working_weekend_is_named_and_can_be_opened():
    saturday = "2026-02-28"
    assert reason("CN", saturday, weekends=True) == "Weekend, though a working day in CN"
    assert reason("CN:working_weekends", saturday, weekends=True) is None
    assert reason("CN:working_weekends", saturday, weekends=True, blackouts=f"{saturday} Audit") == "Audit"
    assert reason("CN:working_weekends", "2026-03-01", weekends=True) == "Weekend"
    table = timetable({"c": {"holidays": "CN:working_weekends"}}, cron="0 9 * * *", business_day="last", calendar="c")
    assert list(islice(table.fires(utc("2026-02-01")), 1)) == [utc(f"{saturday} 09:00")]


def test_the_preview_says_where_the_data_ends():
    year = holidays.LK().end_year

    def warnings(**keys):
        question = PreviewQuestion.parse({"cron": "0 9 * * *", "holidays": "LK", **keys})
        return [(found["code"], found["message"]) for found in answer(question, utc(f"{year}-06-01"))["warnings"]]

    for keys in ({}, {"business_day": 1}):
        [(code, message)] = warnings(**keys)
        assert code == "holidays_end"
        assert f"known only to the end of {year}" in message
    assert warnings(end=f"{year}-12-31") == warnings(holidays="US") == []


def test_every_place_in_the_editor_s_list_can_be_saved():
    places = list(countries())[1:]
    assert "XNYS" in places
    assert [CalendarSpec.parse({"name": "c", "holidays": place}).holidays[0] for place in places] == places
