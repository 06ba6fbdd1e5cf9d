from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random

import pytest
from dateutil.rrule import rrulestr

from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.rrule.pattern import Recurrence
from tests.support.schedules import timetable


def local_fires(count, after=datetime(1970, 1, 2, tzinfo=UTC), **keys):
    table = timetable(anchor=to_instant(after), **keys)
    return [fire.astimezone(table.zone) for fire in islice(table.fires(after), count)]


# RFC 5545, section 3.8.5.3: the start's date, the rule, and its first dates, all at 09:00 in New York. A final full
# stop means that there are no more.
RFC_EXAMPLES = """
970902 DAILY;COUNT=10 970902 970903 970904 970905 970906 970907 970908 970909 970910 970911 .
970902 DAILY;INTERVAL=2 970902 970904 970906 970908
970902 DAILY;INTERVAL=10;COUNT=5 970902 970912 970922 971002 971012 .
970902 WEEKLY;COUNT=10 970902 970909 970916 970923 970930 971007 971014 971021 971028 971104 .
970902 WEEKLY;INTERVAL=2;WKST=SU 970902 970916 970930 971014 971028 971111 971125 971209 971223 980106
970902 WEEKLY;UNTIL=19971007T000000Z;WKST=SU;BYDAY=TU,TH 970902 970904 970909 970911 970916 970918 970923 970925 \
970930 971002 .
970901 WEEKLY;INTERVAL=2;UNTIL=19971224T000000Z;WKST=SU;BYDAY=MO,WE,FR 970901 970903 970905 970915 970917 970919 970929
970902 WEEKLY;INTERVAL=2;COUNT=8;WKST=SU;BYDAY=TU,TH 970902 970904 970916 970918 970930 971002 971014 971016 .
970905 MONTHLY;COUNT=10;BYDAY=1FR 970905 971003 971107 971205 980102 980206 980306 980403 980501 980605 .
970905 MONTHLY;UNTIL=19971224T000000Z;BYDAY=1FR 970905 971003 971107 971205 .
970907 MONTHLY;INTERVAL=2;COUNT=10;BYDAY=1SU,-1SU 970907 970928 971102 971130 980104 980125 980301 980329 980503 \
980531 .
970922 MONTHLY;COUNT=6;BYDAY=-2MO 970922 971020 971117 971222 980119 980216 .
970928 MONTHLY;BYMONTHDAY=-3 970928 971029 971128 971229 980129 980226
970902 MONTHLY;COUNT=10;BYMONTHDAY=2,15 970902 970915 971002 971015 971102 971115 971202 971215 980102 980115 .
970930 MONTHLY;COUNT=10;BYMONTHDAY=1,-1 970930 971001 971031 971101 971130 971201 971231 980101 980131 980201 .
970910 MONTHLY;INTERVAL=18;COUNT=10;BYMONTHDAY=10,11,12,13,14,15 970910 970911 970912 970913 970914 970915 990310 \
990311 990312 990313 .
970902 MONTHLY;INTERVAL=2;BYDAY=TU 970902 970909 970916 970923 970930 971104 971111 971118 971125 980106
970610 YEARLY;COUNT=10;BYMONTH=6,7 970610 970710 980610 980710 990610 990710 000610 000710 010610 010710 .
970310 YEARLY;INTERVAL=2;COUNT=10;BYMONTH=1,2,3 970310 990110 990210 990310 010110 010210 010310 030110 030210 030310 .
970101 YEARLY;INTERVAL=3;COUNT=10;BYYEARDAY=1,100,200 970101 970410 970719 000101 000409 000718 030101 030410 030719 \
060101 .
970519 YEARLY;BYDAY=20MO 970519 980518 990517
970512 YEARLY;BYWEEKNO=20;BYDAY=MO 970512 980511 990517
970313 YEARLY;BYMONTH=3;BYDAY=TH 970313 970320 970327 980305 980312 980319 980326 990304
970902 MONTHLY;BYDAY=FR;BYMONTHDAY=13 980213 980313 981113 990813 001013
970913 MONTHLY;BYDAY=SA;BYMONTHDAY=7,8,9,10,11,12,13 970913 971011 971108 971213 980110 980207 980307
961105 YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8 961105 001107 041102
970904 MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3 970904 971007 971106 .
970929 MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2 970929 971030 971127 971230 980129 980226 980330
970805 WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO 970805 970810 970819 970824 .
970805 WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU 970805 970817 970819 970831 .
070115 MONTHLY;BYMONTHDAY=15,30;COUNT=5 070115 070130 070215 070315 070330 .
"""


@pytest.mark.parametrize("example", RFC_EXAMPLES.strip().splitlines(), ids=lambda example: example.split()[1])
def test_the_rfc_s_examples(example):
    start, rule, *dates = example.split()
    text = f"DTSTART;TZID=America/New_York:{datetime.strptime(start, '%y%m%d'):%Y%m%d}T090000\r\nRRULE:FREQ={rule}"
    fires = local_fires(len(dates), rrule=text)
    assert [f"{fire:%y%m%d %H%M}" for fire in fires] == [f"{day} 0900" for day in dates if day != "."]


@pytest.mark.parametrize(
    ("rule", "times"),
    [
        ("MINUTELY;INTERVAL=15;COUNT=6", "0900 0915 0930 0945 1000 1015"),
        ("MINUTELY;INTERVAL=90;COUNT=4", "0900 1030 1200 1330"),
        ("HOURLY;INTERVAL=3;UNTIL=19970902T210000Z", "0900 1200 1500"),
    ],
)
def test_the_rfc_s_examples_within_a_day(rule, times):
    fires = local_fires(10, rrule=f"FREQ={rule}", start="1997-09-02 09:00", timezone="America/New_York")
    assert " ".join(f"{fire:%H%M}" for fire in fires) == times


def test_random_rules_match_dateutil_walking_from_the_start():
    random = Random(1)
    options = {
        "YEARLY": ["BYMONTH=2,7", "BYDAY=MO,FR", "BYDAY=-1SU,2TU", "BYYEARDAY=1,-1,60", "BYWEEKNO=1,53,-1"],
        "MONTHLY": ["BYMONTHDAY=31,-2", "BYDAY=5FR", "BYDAY=MO,TU;BYSETPOS=2,-1", "BYDAY=WE;BYHOUR=1,5;BYSETPOS=3"],
        "WEEKLY": ["BYDAY=SU,WE", "BYDAY=SU,MO;WKST=TH", "BYMONTH=1,12"],
        "DAILY": ["BYMONTHDAY=1,2,3", "BYHOUR=3,4;BYSECOND=1,2;BYSETPOS=-2", "BYDAY=TU"],
        "HOURLY": ["BYMINUTE=5,10", "BYDAY=SA", "BYMINUTE=1,2,3;BYSETPOS=2"],
        "MINUTELY": ["BYHOUR=4", "BYSECOND=7,9;BYDAY=MO"],
        "SECONDLY": ["BYMINUTE=3", "BYSECOND=0,30"],
    }
    for _ in range(150):
        freq = random.choice(list(options))
        rule = f"FREQ={freq};INTERVAL={random.choice([1, 11, 13])};{random.choice([*options[freq], 'WKST=MO'])}"
        start = datetime(2020, 1, 1) + timedelta(seconds=random.randrange(10**8))
        expected = list(islice(rrulestr(rule, dtstart=start), 12))
        assert [fire.replace(tzinfo=None) for fire in local_fires(12, rrule=rule, start=str(start))] == expected, rule


def test_plain_and_numbered_weekdays_add_up():
    fires = local_fires(3, rrule="FREQ=MONTHLY;BYDAY=MO,1FR", start="2027-01-01")
    assert [fire.day for fire in fires] == [1, 4, 11]


def test_without_a_start_what_is_unsaid_is_midnight_on_the_day_of_activation():
    activated = datetime(2027, 1, 5, 12, 34, 56, tzinfo=UTC)
    fires = local_fires(5, activated, rrule="freq=weekly; byhour=9; count=2")
    assert [f"{fire:%d %T}" for fire in fires] == ["12 09:00:00", "19 09:00:00"]


def test_the_distance_from_the_start_costs_nothing(monkeypatch):
    table, looked_at = timetable(rrule="FREQ=SECONDLY;INTERVAL=7", start="1971-01-01"), []
    times_on = Recurrence._times_on
    monkeypatch.setattr(Recurrence, "_times_on", lambda rule, day: looked_at.append(day) or times_on(rule, day))
    far = to_instant(datetime(9000, 1, 1, tzinfo=UTC))
    assert table.next_after(far) == far + 7 - (far - table.start) % 7
    assert len(looked_at) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rrule": "FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30"}, "never fire"),
        ({"rrule": "FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6"}, "never fire"),
        ({"rrule": "FREQ=SECONDLY;BYSETPOS=2"}, "never fire"),
        ({"rrule": "FREQ=DAILY;INTERVAL=7;BYDAY=TU", "start": "2027-01-04"}, "never fire"),
        ({"rrule": "FREQ=HOURLY;INTERVAL=2;BYHOUR=9", "start": "2027-01-04"}, "never fire"),
        ({"rrule": "FREQ=DAILY;UNTIL=20260101", "start": "2027-01-04"}, "UNTIL comes before"),
        ({"rrule": "FREQ=DAILY;INTERVAL=7;BYDAY=MO"}, "give it a start"),
        ({"rrule": "FREQ=YEARLY;BYMONTH=2"}, "give it a start"),
        ({"rrule": "FREQ=YEARLY;COUNT=500"}, "max_fires"),
        ({"rrule": "FREQ=DAILY;INTERVAL=0"}, "INTERVAL cannot be '0'"),
        ({"rrule": "FREQ=MONTHLY;BYDAY=9MO"}, "1 to 5"),
        ({"rrule": "FREQ=WEEKLY;BYDAY=MON"}, "use MO"),
        ({"rrule": "FREQ=WEEKLY;BYDAY=1MO"}, "needs FREQ=MONTHLY"),
        ({"rrule": "FREQ=DAILY;COUNT=2;UNTIL=20300101"}, "not both"),
        ({"rrule": "FREQ=DAILY\nEXRULE:FREQ=WEEKLY"}, "blackouts"),
        ({"rrule": ""}, "FREQ must be"),
        ({"rrule": "DTSTART:20270101T000000Z FREQ=DAILY", "timezone": "Asia/Tokyo"}, "DTSTART is in UTC"),
        ({"rrule": "DTSTART:20270101 FREQ=DAILY", "start": "2027-01-02"}, "keep one"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_with_the_cause(keys, message):
    with pytest.raises(InvalidInput, match=message):
        ScheduleSpec.parse(keys)


@pytest.mark.parametrize(
    ("rule", "sentence"),
    [
        ("WEEKLY;INTERVAL=2;BYDAY=MO,TH;BYHOUR=9", "Every 2 weeks on Monday and Thursday at 09:00"),
        ("MONTHLY;BYDAY=-1FR;BYHOUR=17;COUNT=3", "Every month on the last Friday at 17:00, for 3 occurrences"),
        ("MONTHLY;BYDAY=FR;BYMONTHDAY=13", "Every month on the 13th, if that is Friday, at 00:00"),
        ("YEARLY;BYMONTHDAY=1", "Every year on the 1st of each month at 00:00"),
        ("YEARLY;BYWEEKNO=20;BYDAY=MO", "Every year on Monday in the 20th week of the year at 00:00"),
        ("MINUTELY;INTERVAL=20;BYHOUR=9,10,11", "Every 20 minutes during hours 9 to 11"),
        ("WEEKLY;UNTIL=20280101", "Every week on the weekday of its first activation at 00:00, until 1 Jan 2028"),
        (
            "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
            "Every month on Monday to Friday at 00:00, but only the last of these in each month",
        ),
    ],
)
def test_a_rule_is_put_into_words(rule, sentence):
    assert ScheduleSpec.parse({"rrule": f"FREQ={rule}"}).describe() == sentence
