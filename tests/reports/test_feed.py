from icalendar import Calendar

from schedapp.models import Feed
from schedapp.reports.upcoming import feed


def read(world, name="Everything"):
    text = feed.feed_text(Feed(name=name, filter={}, digest="digest"), world.now, "http://localhost")
    assert max(map(len, text.split(b"\r\n"))) <= 75
    return Calendar.from_ical(text)


def test_a_full_feed_holds_the_soonest_fires_even_while_the_scheduler_is_behind(world, monkeypatch):
    monkeypatch.setattr(feed, "MOST_EVENTS", 2)
    triggers = [{"name": f"at{hour}", "cron": f"0 {hour} * * *"} for hour in (23, 22, 21, 20, 19, 18)]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    for moment in ("2026-06-01 12:00", "2026-06-01 17:30", "2026-06-03 12:00"):
        assert [event.start.hour for event in read(world.set(moment)).events] == [18, 19, 20]


def test_a_feeds_name_stays_text(world):
    calendar = read(world, "Données; a, b\nBEGIN:VEVENT " * 5)
    assert (str(calendar["x-wr-calname"]), calendar.events) == (r"Données\; a\, b\nBEGIN:VEVENT " * 5, [])
