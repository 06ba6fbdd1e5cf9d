import subprocess
import sys
from datetime import UTC, datetime
from itertools import islice

import pytest

import schedapp
from schedapp import Cron, FixedRate, Trigger, TriggerTime

AFTER = datetime(2027, 3, 27, 12, tzinfo=UTC)  # A Saturday. London's clocks go forward that night.


def first(automation, count=2):
    return [f"{fire:%m-%d %H:%M %Z}" for fire in islice(automation.fires(AFTER), count)]


def test_cron_follows_its_zone_and_policies():
    assert first(Cron("30 1 * * *", "Europe/London")) == ["03-28 01:00 UTC", "03-29 00:30 UTC"]
    assert first(Cron("30 1 * * *", "Europe/London", on_gap="skip"), 1) == ["03-29 00:30 UTC"]


def test_a_rate_begins_at_its_start_or_one_interval_later():
    assert first(FixedRate(90)) == ["03-27 13:30 UTC", "03-27 15:00 UTC"]
    assert first(FixedRate(60, datetime(2027, 1, 1, 0, 10)), 1) == ["03-27 12:10 UTC"]
    assert first(FixedRate(60, datetime(2027, 5, 1, tzinfo=UTC)), 1) == ["05-01 00:00 UTC"]


@pytest.mark.parametrize(
    ("name", "fire"),
    [
        ("minutely", "03-27 12:01"),
        ("hourly", "03-27 13:00"),
        ("daily", "03-28 00:00"),
        ("weekly", "03-28 00:00"),
        ("monthly", "04-01 00:00"),
    ],
)
def test_presets(name, fire):
    plain = getattr(Trigger, name)()
    assert (plain.name, plain.inputs, first(plain.automation, 1)) == (name, None, [f"{fire} UTC"])
    bound = getattr(Trigger, name)("when", inputs={"x": 1}, timezone="Asia/Tokyo", queue="q")
    assert (bound.inputs, bound.automation.timezone, bound.queue) == ({"when": TriggerTime, "x": 1}, "Asia/Tokyo", "q")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Cron("61 * * * *"),
        lambda: Cron("* * * * *", "Mars/Olympus"),
        lambda: Cron("* * * * *", on_gap="later"),
        lambda: Cron(None),
        lambda: FixedRate(0),
        lambda: FixedRate("5"),
        lambda: FixedRate(float("nan")),
        lambda: Trigger("", Cron("@daily")),
        lambda: Trigger("t", "0 9 * * *"),
        lambda: Trigger("t", "@daily"),
        lambda: Trigger("t", Cron("@daily"), inputs={"a": TriggerTime, "b": TriggerTime}),
        lambda: Trigger.daily("when", inputs={"when": 1}),
        lambda: schedapp.Cache("override"),
    ],
)
def test_a_bad_value_is_refused_at_construction(make):
    with pytest.raises(ValueError):
        make()


def test_the_public_names_bring_neither_django_nor_celery():
    code = "from schedapp import *; import sys; Cron('@daily'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "schedapp.connectors" in loaded
    assert {"django", "celery", "pydantic"}.isdisjoint(loaded)
