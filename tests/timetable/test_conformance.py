import json
from datetime import datetime
from itertools import islice
from pathlib import Path

import pytest

from schedapp.timetable.cron.fields import CronError
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.rules import WallClock
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import get_zone

CASES = [json.loads(line) for line in Path(__file__).with_name("cron.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", [case for case in CASES if "fires" in case], ids=lambda case: case["expr"])
def test_fires(case):
    zone = get_zone(case["tz"])
    table = Timetable(WallClock(parse_cron(case["expr"]), zone, case["on_gap"], case["on_repeat"]), zone)
    fires = islice(table.fires(datetime.fromisoformat(case["after"])), max(len(case["fires"]), 5))
    assert list(fires) == [datetime.fromisoformat(fire) for fire in case["fires"]]


@pytest.mark.parametrize("case", [case for case in CASES if "error" in case], ids=lambda case: case["expr"])
def test_refusals(case):
    with pytest.raises(CronError):
        parse_cron(case["expr"])
