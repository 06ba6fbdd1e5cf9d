import re
from html import unescape

import pytest


def test_a_viewer_sees_fires_side_by_side_and_dated_warnings(form):
    page = form("/preview/?cron=30+2+*+*+*&timezone=America/New_York&zone1=asia/tokyo&after=2027-03-13", "viewer")
    assert "Sun 14 Mar 2027 has no 02:30. This runs at 03:00 EDT." in page.text
    assert "Sun 14 Mar 2027 03:00 EDT -04:00 Sun 07:00 UTC Sun 16:00 JST" in page.text
    assert page.text.count("Move it to 03:30") == 1
    assert "Make this a trigger" not in page.text


def test_the_address_holds_what_was_typed_and_gives_the_same_page(form):
    page = form("/preview/").fill({"kind": "weekly", "weekdays": ["", "mon", "fri"], "holidays": "US", "count": "30"})
    address = page.client.get("/preview/", page.values, headers={"HX-Request": "true"})["HX-Replace-Url"]
    assert address == "/preview/?kind=weekly&weekdays=mon,%20fri&timezone=UTC&holidays=US&count=30"
    reopened = form(address)
    assert reopened.values == page.values
    assert "<s>Mon 7 Sep 2026</s>" in reopened.html
    assert "Labor Day" in reopened.text


def test_a_run_that_outlasts_its_interval_is_offered_a_slower_pace(form):
    assert "Run every 10 minutes" in form("/preview/?cron=*/5+*+*+*+*&takes=7m", "viewer").text


def test_each_bad_value_is_named(form):
    for query, name in [("zone2=Mars", "zone2"), ("count=1001", "count"), ("after=soon", "after"), ("every=", "every")]:
        assert list(form(f"/preview/?{query}", "viewer").errors) == [name]
    for query in ("kind=other", "kind=monthly&nth=9&day=mon", "schedule=%00", "kind=daily&time=25", "region=CA"):
        assert form(f"/preview/?{query}", "viewer").errors


def test_the_ends_of_time_can_be_previewed(form):
    for after in ("1970-01-01", "9998-12-30"):
        for schedule in ("cron=0+2+*/2+*+*", "every=1d", "cron=0+9+31+*+MON&weekends=yes"):
            assert not form(f"/preview/?{schedule}&after={after}&timezone=Europe/Paris").errors


def test_a_shared_interval_shows_the_fires_that_its_trigger_will_have(form, world):
    world.set("2026-06-01 12:20").deploy("schedules: {often: {every: 6h}}", source="shared")
    world.schedule(schedule="often")
    world.work("2026-06-02 01:07")
    assert f"{world.trigger().next_fire_at:%H:%M}" == "06:20"
    shown = form("/preview/?schedule=often", "viewer").text
    assert "coming fires of job/t" in shown
    assert "Starts Tue 2 Jun 2026 06:20 UTC" in shown


@pytest.mark.parametrize("query", ["every=6h", "rrule=FREQ=DAILY;INTERVAL=3", "cron=0+*+*+*+*&max_fires=3"])
def test_a_copied_link_counts_from_the_same_moment_for_a_later_reader(form, world, query):
    first = form(f"/preview/?{query}", "viewer")
    link = unescape(re.search(r'data-copy="([^"]+)"', first.html)[1])
    world.set("+25h")
    assert form(link, "viewer").response.context["panel"].preview.fires == first.response.context["panel"].preview.fires


def test_a_link_without_a_zone_means_utc_for_every_reader(pages):
    client = pages("editor")
    client.cookies["schedapp_zone"] = "Asia/Tokyo"
    zones = {
        "/preview/?cron=0+9+*+*+*": "UTC",
        "/triggers/new/?kind=daily": "UTC",
        "/preview/": "Asia/Tokyo",
        "/triggers/new/": "Asia/Tokyo",
    }
    assert {url: client.get(url).context["panel"].preview.spec.timezone for url in zones} == zones


def test_the_link_to_share_is_at_the_public_address(pages, settings):
    settings.SCHEDAPP = settings.SCHEDAPP | {"PUBLIC_URL": "https://jobs.example.com"}
    assert pages().get("/preview/?every=1h").context["link"].startswith("https://jobs.example.com/preview/?")
