import pytest

from schedapp.spec.preview.answer import PreviewQuestion, answer
from tests.support.world import utc

WINDOW = {"from": "14:30", "to": "19:45"}
SKIP = WINDOW | {"outside": "skip"}


def warnings(keys, window):
    return answer(PreviewQuestion.parse(keys | {"window": window, "takes": "2h"}), utc("2027-01-02 10:00"))["warnings"]


@pytest.mark.parametrize(
    ("keys", "window", "code", "changes"),
    [
        ({"cron": "0 19 * * *"}, WINDOW, "window_overrun", {"cron": "30 14 * * *"}),
        ({"cron": "0 11 * * MON"}, SKIP, "window_skip", {"cron": "30 14 * * MON"}),
        ({"rrule": "FREQ=DAILY"}, SKIP, "window_skip", {"rrule": "FREQ=DAILY;BYHOUR=14;BYMINUTE=30"}),
        ({"cron": "0 11 * * *"}, WINDOW | {"to": "15:45"}, "window_overrun", {"window.to": "17:00"}),
        ({"cron": "0 23 * * *"}, {"from": "22:00", "to": "23:30"}, "window_overrun", {"window.to": "01:30"}),
        ({"every": "1d"}, SKIP, "window_skip", {"window.outside": "wait"}),
    ],
)
def test_a_fix_moves_the_schedule_or_else_changes_the_window_and_cures_it(keys, window, code, changes):
    [warning] = warnings(keys, window)
    assert (warning["code"], warning["fix"]["changes"]) == (code, changes)
    if warning["fix"]["step"]:
        window = window | {key.removeprefix("window."): value for key, value in changes.items()}
    else:
        keys = keys | changes
    assert warnings(keys, window) == []


def test_a_window_that_a_clock_change_moves_away_from_its_schedule_is_warned_of_months_ahead():
    [warning] = warnings({"cron": "0 15 * * *", "timezone": "Europe/London"}, SKIP | {"timezone": "UTC"})
    assert (warning["at"], warning["fix"]["changes"]) == ("2027-03-28T14:00:00Z", {"cron": "30 15 * * *"})


def test_a_window_that_thins_out_a_frequent_schedule_is_not_offered_a_change():
    assert warnings({"cron": "*/30 * * * *"}, SKIP)[-1]["fix"] is None
