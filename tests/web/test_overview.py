import re
from html import unescape

import pytest

from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.scheduling.wrong_clock import repair_clock
from schedapp.models import Job, Schedule
from tests.support.world import ADMIN


def ticks(response):
    return [tick.text for tick in response.context["timeline"]["ticks"]]


def test_an_empty_overview_offers_the_demo_to_editors_and_one_click_removes_it(pages):
    assert "Load the demo" not in pages("operator").get("/").text
    client = pages("editor")
    assert "Load the demo" in client.get("/").text
    assert "ledger-close" in client.post("/demo/load/", follow=True).text
    assert "Load the demo" in client.post("/demo/remove/", follow=True).text
    assert not Job.objects.live().exists()


def test_a_failure_is_counted_explained_and_drawn_with_its_text_escaped(pages, shown_world):
    shown_world.schedule(cron="* * * * *")
    shown_world.tick("+1m")
    shown_world.finish(shown_world.claim(), "failed", '"><b>Broke</b>')
    text = pages("viewer").get("/").text
    assert "1 failing" in text
    assert "job/t is failing" in text
    assert f'<a href="/runs/{shown_world.runs()[0].pk}/" class="is-failed"' in text
    assert "<b>Broke" not in text
    assert "<b>Broke" in unescape(text)


@pytest.mark.parametrize(
    ("now", "expected", "way"),
    [
        ("2027-03-14 08:45", ["00:30", "01:00", "01:30", "", "03:30"], "forward"),
        ("2027-11-07 07:45", ["00:30", "01:00", "01:30", "", "01:30"], "back"),
    ],
)
def test_the_axis_follows_the_clock_through_a_change(pages, shown_world, now, expected, way):
    shown_world.set(now).schedule(cron="0 * * * *")
    client = pages()
    client.cookies["schedapp_zone"] = "America/New_York"
    response = client.get("/?range=6h")
    assert ticks(response)[ticks(response).index("00:30") :][:5] == expected
    assert f"Clocks go {way} 1h in America/New_York" in response.text


def test_clock_changes_close_together_share_a_flag(pages, shown_world):
    for zone in ("New_York", "Chicago"):
        shown_world.set("2027-03-14").schedule({"name": zone}, cron="0 9 * * *", timezone=f"America/{zone}")
    first, second = pages().get("/?range=7d").context["timeline"]["changes"]
    assert (first.text, second.text) == ("DST", "")
    assert first.tip == "Clocks go forward 1h in America/New_York\nClocks go forward 1h in America/Chicago"


def test_paging_back_and_forward_returns_to_the_live_view(pages, shown_world):
    shown_world.schedule(cron="0 * * * *")
    client = pages()
    earlier = client.get("/?range=1h").context["timeline"]["earlier"]
    timeline = client.get("/", {"range": "1h", "at": earlier}).context["timeline"]
    assert (earlier, timeline["has_now"], timeline["later"]) == ("2026-06-01T11:00:00Z", False, None)


def test_lanes_are_filtered_by_words_labels_and_failure(pages, shown_world):
    shown_world.schedule({"name": "beta", "labels": {"team": "data"}}, cron="0 0 * * *")
    shown_world.schedule({"name": "alpha"}, cron="* * * * *")
    shown_world.work("+1m", fail={"main"})
    client = pages()

    def lanes(**query):
        return re.findall(r'class="lane-name plain" href="/jobs/(\w+)/"', client.get("/", query).text)

    assert lanes() == ["alpha", "beta"]
    assert lanes(q="BET") == lanes(q="team=data") == ["beta"]
    assert lanes(show="failing") == ["alpha"]


@pytest.mark.parametrize("path", ["/", "/triggers/", "/search/"])
@pytest.mark.parametrize("value", ["\0", "9" * 5000, "-1", "9999-12-31T23:59:59-23:00", "0001-01-01", "%_\\", "²"])
def test_nonsense_in_the_address_breaks_nothing(pages, shown_world, path, value):
    shown_world.schedule(cron="0 * * * *")
    client = pages()
    for name in ("q", "label", "show", "sort", "page", "range", "at"):
        assert client.get(path, {name: value}).status_code == 200, name


def test_a_spoiled_schedule_breaks_no_page(pages, shown_world):
    trigger = shown_world.schedule(cron="* * * * *", timezone="Europe/London")
    Schedule.objects.update(definition={"cron": "nonsense", "timezone": "Nowhere"})
    shown_world.tick("+1m")
    pages().post(f"/triggers/{trigger.pk}/dismiss-flag/")
    for path in ("/", "/problems/", "/triggers/", f"/triggers/{trigger.pk}/", "/search/?q=job"):
        assert "cannot be read" in pages().get(path).text


def test_the_api_gives_the_same_counts_and_problems(api, shown_world):
    shown_world.schedule(cron="* * * * *")
    shown_world.work("+1m", fail={"main"})
    client = api("viewer")
    reply = client.get("/api/v1/overview").json()
    assert (reply["counts"]["failing"], reply["problems"][0]["title"]) == (1, "job/t is failing")
    assert client.get("/api/v1/overview?limit=0").json() == reply | {"problems": []}
    assert client.get("/api/v1/overview?limit=-1").status_code == 422


def test_a_wrong_clock_is_flagged_until_it_is_dismissed(pages, api, shown_world):
    first, _ = (shown_world.schedule({"name": name}, cron="0 * * * *") for name in ("first", "second"))
    shown_world.work("2026-06-05 12:00")
    repair_clock(shown_world.set("2026-06-01 12:10").now)
    client = pages("operator")
    assert "first/t is flagged" in client.get("/").text
    client.post(f"/triggers/{first.pk}/dismiss-flag/")
    assert api("viewer").delete("/api/v1/overview/flag?trigger=second/t").status_code == 403
    assert api("operator").delete("/api/v1/overview/flag?trigger=second/t").status_code == 204
    assert "is flagged" not in client.get("/").text


def test_the_command_lists_problems_and_can_fail_a_check(installation):
    assert installation.json("problems", "--check") == []
    installation.deploy(
        "jobs: [{name: job, shell: date, triggers: [{name: t, every: 1d, start: 2020-01-01, missed: all}]}]", "--yes"
    )
    assert "is not flagged" in installation.cli("problems", "--dismiss", "job/t", status=2).stderr
    assert "job/t is late" in installation.cli("problems", "--check", status=1).stdout


def test_a_backfill_of_old_due_times_does_not_widen_a_new_installations_timeline(pages, shown_world):
    plan = plan_backfill(shown_world.schedule(cron="0 6 * * *"), "2026-01-01", "2026-01-01", "none", shown_world.now)
    start_backfill(plan, ADMIN, shown_world.now)
    assert shown_world.work()
    assert pages().get("/").context["timeline"]["range"] == "10m"
