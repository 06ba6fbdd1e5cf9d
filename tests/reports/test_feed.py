from datetime import date, timedelta

from schedapp.engine.scheduling.pause import skip_fire, start_maintenance
from schedapp.models import Feed
from schedapp.reports.upcoming import feed
from tests.support.planning import events_in, read_feed
from tests.support.world import ADMIN, utc


def text_of(world, name="Everything"):
    return feed.feed_text(Feed(name=name, filter={}, digest="digest"), world.now, "http://localhost")


def test_a_reader_finds_the_runs_that_then_start_across_a_clock_change(world):
    keys = {"cron": "30 2 * * *", "timezone": "America/New_York", "jitter": "10m", "max_fires": 5}
    trigger = world.set("2027-03-11").schedule(**keys)
    skip_fire(trigger, utc("2027-03-12 07:30"), ADMIN, world.now)
    start_maintenance(ADMIN, world.now, utc("2027-03-16"), start=utc("2027-03-15"))
    events = events_in(text_of(world))
    while wakes := world.tick():
        world.work(wakes)
    assert [event.dtstart.value for event in events] == [run.started_at for run in world.runs() if run.started_at]
    assert [event.dtend.value - event.dtstart.value for event in events] == [timedelta(minutes=1)] * 5


def test_an_event_keeps_its_uid_from_one_fetch_to_the_next(world):
    triggers = [{"name": "daily", "cron": "0 18 * * *"}, {"name": "often", "cron": "* * * * *"}]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    before = {event.uid.value: event.dtstart.value for event in events_in(text_of(world))}
    world.work("+3h")
    after = {event.uid.value: event.dtstart.value for event in events_in(text_of(world))}
    assert before == after and len(after) == 30 + 31


def test_a_frequent_triggers_day_is_that_of_its_own_zone(world):
    world.schedule(cron="*/30 * * * *", timezone="Pacific/Auckland")
    event = events_in(text_of(world))[1]
    assert (event.dtstart.value, event.dtend.value) == (date(2026, 6, 3), date(2026, 6, 4))
    assert event.summary.value == "job/t: 48 runs"


def test_a_long_name_with_punctuation_is_read_back_whole(world):
    name = "दैनिक रिपोर्ट (prod), Sam's दैनिक रिपोर्ट दैनिक रिपोर्ट"
    trigger = world.schedule({"name": name}, cron="0 9,18 * * *")
    event, link = events_in(text_of(world))[0], f"http://localhost/triggers/{trigger.pk}/"
    assert (event.summary.value, event.url.value) == (f"{name}/t", link)
    assert event.description.value == f"{trigger.timing().spec.describe()} (UTC)\n{link}"


def test_a_full_feed_holds_the_soonest_fires_even_while_the_scheduler_is_behind(world, monkeypatch):
    monkeypatch.setattr(feed, "MOST_EVENTS", 2)
    triggers = [{"name": f"at{hour}", "cron": f"0 {hour} * * *"} for hour in (23, 22, 21, 20, 19, 18)]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    for moment in ("2026-06-01 12:00", "2026-06-01 17:30", "2026-06-03 12:00"):
        assert [event.dtstart.value.hour for event in events_in(text_of(world.set(moment)))] == [18, 19, 20]


def test_a_feeds_name_stays_text(world):
    name = "Données; a, b\nBEGIN:VEVENT " * 5
    calendar = read_feed(text_of(world, name))
    assert (calendar.x_wr_calname.value, list(calendar.components())) == (name, [])
