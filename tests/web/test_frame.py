import re
from datetime import timedelta

import pytest
from django.db import OperationalError

from schedapp.timetable.zones import get_zone
from schedapp.web.middleware.errors import error_page
from schedapp.web.presenters import times as wording
from tests.support.world import utc


def test_an_unknown_address_gets_the_styled_page(pages):
    response = pages().get("/nowhere/")
    assert response.status_code == 404
    assert "There is no page at this address." in response.text


def test_a_refusal_names_the_role(pages):
    response = pages("viewer").post("/demo/load/")
    assert response.status_code == 403
    assert "This needs the editor role" in response.text


@pytest.mark.parametrize("path", ["/frame/", "/triggers/"])
def test_every_page_says_when_no_scheduler_runs(pages, path):
    text = pages("viewer").get(path).text
    assert "Scheduler stopped" in text
    assert "No scheduler is running" in text


@pytest.mark.parametrize("role", ["viewer", "operator", "editor", "admin"])
def test_the_menus_lead_only_to_pages_that_the_role_may_open(pages, role):
    client = pages(role)
    bar = client.get("/").text.partition('<header class="topbar">')[2].partition("</header>")[0]
    paths = set(re.findall(r'<a [^>]*href="(/[^"]*)"', bar))
    assert ("/users/" in paths) == (role == "admin")
    assert {path: client.get(path, follow=True).status_code for path in paths} == dict.fromkeys(paths, 200)


def test_the_display_zone_is_chosen_in_any_letter_case_and_a_wrong_one_is_explained(pages):
    client = pages("viewer")
    assert 'data-zone="Asia/Tokyo"' in client.post("/display-zone/", {"zone": "asia/tokyo"}, follow=True).text
    refused = client.post("/display-zone/", {"zone": "Tokio"}, follow=True).text
    assert "did you mean Asia/Tokyo" in refused
    assert 'data-zone="Asia/Tokyo"' in refused


@pytest.mark.parametrize(
    ("asked", "reached"),
    [("/runs/?state=failed", "/runs/?state=failed"), ("//example.org/", "/"), ("javascript:1", "/"), ("/a\nb", "/")],
)
def test_an_action_returns_only_to_this_site(pages, asked, reached):
    assert pages().post("/display-zone/", {"zone": "UTC", "next": asked}).url == reached


def test_a_poll_leaves_a_message_for_the_next_page(pages):
    client = pages()
    client.post("/display-zone/", {"zone": "Nowhere"})
    assert "is not a time zone" not in client.get("/", headers={"X-Poll": "true"}).text
    assert "is not a time zone" in client.get("/").text


def test_an_absolute_time_tells_the_two_passes_of_a_repeated_hour_apart():
    times = [wording.absolute(utc(f"2020-11-01 {hour}:30"), zone=get_zone("America/New_York")) for hour in ("05", "06")]
    assert times == ["Sun 1 Nov 2020 01:30 EDT", "Sun 1 Nov 2020 01:30 EST"]
    assert wording.absolute(utc("2020-11-01 05:30:07"), "time", get_zone("Asia/Dubai")) == "09:30:07 UTC+04"


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (0.04, "40ms"), (2.54, "2.5s"), (59.9, "59s"), (200, "3m 20s"), (750, "12m"), (90_000, "1d 1h")],
)
def test_durations_are_short(seconds, text):
    assert wording.duration(timedelta(seconds=seconds)) == text


def test_a_database_that_is_away_gets_a_page_that_asks_nothing_of_it(rf):
    reply = error_page(rf.get("/"), OperationalError("database or disk is full"))
    assert reply.status_code == 503
    assert re.search(r"<h1>\s*Not available\s*</h1>", reply.text)
    assert "Free some space" in reply.text


def test_a_missing_row_is_not_reported_in_djangos_words(pages):
    assert "There is no page at this address." in pages().get("/users/999/").text
