import re
from datetime import date
from urllib.parse import urlsplit

import pytest
from django.test import Client

from schedapp.engine.scheduling.pause import start_maintenance
from schedapp.models import Event, Feed, Pause
from schedapp.reports.upcoming import feed as feed_report
from schedapp.reports.upcoming.forecast import Forecast
from schedapp.timetable.days import to_day
from schedapp.timetable.zones import get_zone
from schedapp.web.charts.calendar_grid import chart_of, days_from
from tests.support.planning import add_scheduler, events_in
from tests.support.world import ADMIN, utc

JOBS = """
calendars: {us: {holidays: US}}
jobs:
  - {name: report, shell: "true", labels: {team: data}, triggers: [{name: t, cron: "0 9 * * *", calendar: us}]}
  - {name: poll, shell: "true", triggers: [{name: t, every: 1s}]}
"""


@pytest.fixture
def world(world):
    world.deploy(JOBS)
    return world


@pytest.mark.parametrize(
    ("zone", "day", "odd_hours"),
    [
        ("America/New_York", "2027-03-14", {2: []}),
        ("America/New_York", "2027-11-07", {1: [60, 60]}),
        ("Australia/Lord_Howe", "2027-04-04", {1: [60, 30]}),
        ("Australia/Lord_Howe", "2027-10-03", {2: [30]}),
        ("Asia/Kathmandu", "2027-03-14", {}),
    ],
)
def test_a_missing_hour_has_no_cell_and_a_repeated_one_has_two(zone, day, odd_hours):
    [found] = days_from(to_day(date.fromisoformat(day)), 1, get_zone(zone), by_hour=True)
    minutes = {hour: [cell.length // 60 for cell in cells] for hour, cells in enumerate(found.hours)}
    assert minutes == {hour: odd_hours.get(hour, [60]) for hour in range(24)}


@pytest.mark.parametrize(
    ("now", "shown"),
    [("06-01 12:00", ["21:00", "03:00"]), ("06-02 05:00", ["03:00"]), ("06-02 10:00", ["21:00", "03:00"])],
)
def test_tonight_runs_past_midnight_in_the_viewers_zone(shown_world, pages, now, shown):
    triggers = [{"name": f"at-{hour}", "cron": f"0 {hour} * * *"} for hour in (1, 7, 15)]
    shown_world.deploy({"jobs": [{"name": "nightly", "shell": "true", "triggers": triggers}]}, source="night.yaml")
    shown_world.set(f"2026-{now}")
    client = pages("viewer")
    client.cookies["schedapp_zone"] = "America/New_York"
    text = client.get("/calendar/?view=tonight&job=nightly").text
    assert 'class="calendar"' not in text
    listed = text.partition('id="agenda"')[2].partition("<ul")[2]
    assert re.findall(r">(\d\d:\d\d) EDT<", listed) == shown


def cells(client, query):
    """Return each cell's number and classes, by the words that describe it."""
    pattern = r'class="(cell [^"]*)"\s+aria-label="([^"]*)"[^>]*>([^<]*)'
    return {label: (text.strip(), classes) for classes, label, text in re.findall(pattern, client.get(query).text)}


def test_past_and_coming_cells_count_the_same_thing(shown_world, pages):
    shown_world.deploy({"jobs": [{"name": "j", "shell": "true", "triggers": [{"name": "t", "cron": "*/20 * * * *"}]}]})
    for _ in range(6):
        shown_world.work("+20m")
    client = pages("viewer")
    hours = [
        "Mon 1 Jun 2026 13:00 UTC: 3 runs",
        "Mon 1 Jun 2026 14:00 UTC: 1 run; 2 runs due, up to 1 at once",
        "Mon 1 Jun 2026 15:00 UTC: 3 runs due, up to 1 at once",
    ]
    for query, numbers in (("", ["3", "3", "3"]), ("&measure=at-once", ["", "1", "1"])):
        found = cells(client, f"/calendar/?job=j{query}")
        assert [found[hour][0] for hour in hours] == numbers


@pytest.mark.parametrize(
    "path",
    [
        "/?range=24h&at=2026-06-01T23:00Z",
        *(f"/calendar/?view={view}" for view in ("week", "month", "agenda", "tonight")),
    ],
)
def test_a_maintenance_pause_with_no_fire_in_it_is_in_every_view(shown_world, pages, path):
    start, end = utc("2026-06-01 19:00"), utc("2026-06-01 23:00")
    start_maintenance(ADMIN, shown_world.now, end, start=start, note="<b>Database</b> upgrade")
    listed = pages("viewer").get(f"{path}&job=report").text.partition('class="interruptions"')[2].partition("</ul>")[0]
    assert re.findall(r'datetime="([^"]+)"', listed) == [start.isoformat(), end.isoformat()]
    assert "Maintenance pause by admin: &lt;b&gt;Database&lt;/b&gt; upgrade" in listed


def test_the_cells_of_a_maintenance_pause_are_marked(shown_world, pages):
    start_maintenance(ADMIN, shown_world.now, utc("2026-06-02 12:00"), start=utc("2026-06-02 08:00"))
    week, month = (cells(pages("viewer"), f"/calendar/?view={view}") for view in ("week", "month"))
    marked = [label for label, (_, classes) in week.items() if "hatch-maintenance" in classes]
    assert marked == [f"Tue 2 Jun 2026 {hour:02}:00 UTC: nothing will run; maintenance pause" for hour in range(8, 12)]
    assert [label[:9] for label in month if "maintenance" in label] == ["Tue 2 Jun"]


def test_a_day_inside_an_outage_is_marked_and_its_agenda_says_why_nothing_ran(shown_world, pages):
    add_scheduler("2026-06-01 11:00", "2026-06-01 12:00")
    add_scheduler("2026-06-05 11:59", "2026-06-05 12:00")
    shown_world.tick("2026-06-05 12:00")
    client = pages("viewer")
    assert "Wed 3 Jun 2026: 0 runs, 86,401 missed; outage" in cells(client, "/calendar/?view=month")
    assert "Wed 3 Jun 2026 09:00 UTC: 0 runs, 3,601 missed; outage" in cells(client, "/calendar/?date=2026-06-03")
    for view in ("agenda", "month"):
        text = client.get(f"/calendar/?view={view}&date=3 June 2026").text.partition('id="agenda"')[2]
        assert "86,400 times" in text and "No scheduler was running." in text and "Nothing ran" not in text


def test_the_agenda_strikes_out_a_holiday_and_offers_a_viewer_no_skip(shown_world, pages):
    text = pages("viewer").get("/calendar/?view=agenda&date=2026-06-19").text
    assert "Juneteenth" in text and 'class="struck"' in text and "86,400 times" in text
    assert "/skip/" not in text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/calendar/?date=soon", 422),
        ("/calendar/?date=9998-12-31&view=month", 422),
        ("/calendar/?date=9000-12-31&view=month", 200),
        ("/calendar/?date=1971-01-01", 200),
        ("/calendar/?job=nope", 422),
        ("/calendar/?date=1971-01-01&view=month&measure=x&at=1&span=1", 200),
        ("/calendar/?label=%00&view=x&at=99999999999999999999&span=-1&skip=x", 200),
        ("/clock-changes/?change=x&page=x", 200),
        ("/why/?trigger=99999999999999999999", 404),
        ("/why/?q=%00%25", 200),
        ("/why/?trigger={id}&at=<b>", 422),
        ("/why/?trigger={id}&at=1970-01-01", 200),
        ("/why/?trigger={id}&at=9998-12-31", 200),
        ("/why/?trigger={id}&at=2026-06-02T09:00:00%2B00:00", 200),
    ],
)
def test_odd_addresses_get_an_answer(shown_world, pages, path, status):
    assert pages("viewer").get(path.format(id=shown_world.trigger("report").pk)).status_code == status


@pytest.mark.parametrize("route", ["agenda", "days", "interruptions"])
def test_the_api_answers_for_the_ends_of_time(shown_world, api, route):
    for start, zone in (("1970-01-01", "Asia/Tokyo"), ("1970-01-01 00:00Z", "America/Lima"), ("9998-12-30", "UTC")):
        assert api("viewer").get(f"/api/v1/{route}", {"start": start, "timezone": zone}).status_code in (200, 422)


def test_a_viewer_can_make_no_one_off_change(shown_world, pages, api):
    key, body = shown_world.trigger("report").pk, {"due": "2026-06-02 09:00", "until": "2h", "trigger": "report"}
    for path in (f"/triggers/{key}/skip/", f"/triggers/{key}/pause-until/", "/maintenance/", "/maintenance/1/end/"):
        assert pages("viewer").post(path, body).status_code == 403
    for path in ("skipped-fires", "maintenance"):
        assert api("viewer").post(f"/api/v1/{path}", body, "application/json").status_code == 403
    assert not Pause.objects.exists()


def test_a_maintenance_pause_for_a_label_ends_by_itself(shown_world, pages):
    world, client = shown_world, pages("operator")
    refused = client.post("/maintenance/", {"until": "2020-01-01", "note": "Upgrade"})
    assert refused.status_code == 422 and 'value="Upgrade"' in refused.text
    assert "covers 1 trigger" in client.post("/maintenance/", {"until": "1d", "label": "team=data"}, follow=True).text
    world.work("2026-06-02 09:00")
    world.work("2026-06-03 09:00")
    assert world.history("report") == ["09:00 skipped", "09:00 succeeded"]


def make_feed(client, **fields):
    text = client.post("/feeds/", {"name": "Jobs", **fields}, follow=True).text
    return urlsplit(re.search(r'data-copy="([^"]+)"', text)[1]).path


def events_of(path):
    reply = Client().get(path)
    assert reply["Content-Type"].startswith("text/calendar")
    return events_in(reply.content)


def test_a_feed_lists_what_will_really_run(shown_world, pages):
    client = pages("operator")
    client.post(f"/triggers/{shown_world.trigger('report').pk}/skip/", {"due": "2026-06-03T09:00Z"})
    starts = [event.dtstart.value for event in events_of(make_feed(client, label="team"))]
    assert starts[:2] == [utc("2026-06-02 09:00"), utc("2026-06-04 09:00")]
    assert len(starts) == 28 and utc("2026-06-19 09:00") not in starts
    frequent = events_of(make_feed(client, job="poll"))
    assert (frequent[1].summary.value, frequent[1].dtstart.value) == ("poll/t: 86,400 runs", date(2026, 6, 2))
    assert len({event.uid.value for event in frequent}) == 31


def test_a_full_feed_says_so(shown_world, pages, monkeypatch):
    monkeypatch.setattr(feed_report, "MOST_EVENTS", 3)
    events = events_of(make_feed(pages("viewer")))
    assert len(events) == 4 and "This feed is full" in events[-1].summary.value


def test_a_feed_stops_when_revoked_or_its_owner_is_disabled(shown_world, pages, user_with):
    path, owner = make_feed(pages("viewer")), user_with("viewer")
    secret, revoke = path.removeprefix("/feeds/").removesuffix(".ics"), f"/feeds/{Feed.objects.get().pk}/revoke/"
    assert secret not in f"{[*Feed.objects.values(), *Event.objects.values()]}{pages('viewer').get('/feeds/').text}"
    pages("editor").post(revoke)
    assert events_of(path)
    for active, status in ((False, 404), (True, 200)):
        owner.is_active = active
        owner.save()
        assert Client().get(path).status_code == status
    pages("viewer").post(revoke)
    assert Client().get(path).status_code == 404


@pytest.mark.parametrize(("slots", "top", "line"), [(0, 4, None), (2, 4, 50), (8, 8, 0), (32, 4, None)])
def test_the_chart_leaves_out_a_capacity_that_would_flatten_it(slots, top, line):
    chart = chart_of(Forecast(0, [1, 4], [1, 3], slots, 4, 0), [])
    assert (chart.top, chart.capacity_at) == (top, line)
