import re
from html import unescape

import pytest

from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.models import Run, Trigger
from tests.support.world import ADMIN


@pytest.fixture
def fleet(shown_world):
    world = shown_world
    world.schedule({"name": "broken", "labels": {"team": "data"}}, cron="1 12 * * *")
    world.schedule(
        {"name": "nightly", "labels": {"team": "data", "items": "all"}}, cron="30 2 * * *", timezone="America/New_York"
    )
    world.schedule({"name": "overdue", "description": "Sends invoices"}, cron="5 12 * * *")
    pause_triggers([world.schedule({"name": "resting"}, cron="2 30 * * * ?")], ADMIN, world.now)
    world.work("+1m", fail={"main"})
    return world.set("+10m")


def listed(client, **query):
    return [row.trigger.job.name for row in client.get("/triggers/", query).context["rows"]]


def act(client, verb, *triggers, query="", **fields):
    data = {"do": verb, "trigger": [trigger.pk for trigger in triggers], "next": "/triggers/", **fields}
    return client.post(f"/triggers/act/{query}", data, follow=True)


def test_chips_count_and_filter_within_the_search(pages, fleet):
    client = pages("viewer")
    shown = {show: listed(client, show=show) for show in ("failing", "late", "paused", "dst")}
    assert shown == {"failing": ["broken"], "late": ["overdue"], "paused": ["resting"], "dst": ["nightly"]}
    chips = client.get("/triggers/", {"label": "team=data"}).context["chips"]
    assert [chip[-1] for chip in chips] == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("NIGHT", ["nightly"]),
        ("nightly/t", ["nightly"]),
        ("invoices", ["overdue"]),
        ("30 2 * * *", ["nightly"]),
        ("new york", ["nightly"]),
        ("america/new_york", ["nightly"]),
        ("team=data bro", ["broken"]),
        ("timezone", []),
    ],
)
def test_search_finds_names_descriptions_expressions_zones_and_labels(pages, fleet, text, found):
    assert listed(pages(), q=text) == found


def test_it_sorts_by_next_run_with_idle_triggers_last(pages, fleet):
    assert listed(pages(), sort="next") == ["overdue", "nightly", "broken", "resting"]


def test_a_viewer_is_offered_no_action_and_may_take_none(pages, fleet):
    client = pages("viewer")
    assert "/triggers/act/" not in client.get("/triggers/").text
    assert act(client, "pause", fleet.trigger("nightly")).status_code == 403


def test_bulk_actions_touch_only_the_selection(pages, fleet):
    client, chosen = pages("operator"), [fleet.trigger("broken"), fleet.trigger("nightly")]
    assert "Paused 2 triggers." in act(client, "pause", *chosen).text
    assert listed(client, show="paused") == ["broken", "nightly", "resting"]
    assert "Started 2 runs." in act(client, "run", *chosen).text
    assert {run.trigger for run in Run.objects.filter(kind="manual")} == set(chosen)
    assert "Resumed 2 triggers." in act(client, "resume", query="?label=team=data", matching="on").text
    assert listed(client, show="paused") == ["resting"]


def test_an_action_on_nothing_is_explained(pages, fleet):
    assert "Choose a trigger first" in act(pages(), "pause", trigger=["x", "9" * 30]).text
    assert Trigger.objects.filter(active=True).count() == 3


def test_a_large_catch_up_waits_for_a_yes(pages, shown_world):
    trigger = shown_world.schedule(cron="0 * * * *", start="2026-05-01", missed="all", auto_activate=False)
    client = pages()
    question = act(client, "resume", trigger).text
    assert "757 runs" in question
    assert not shown_world.trigger().active
    fields = dict(re.findall(r'name="(do|trigger|confirmed)" value="(\w+)"', question))
    client.post("/triggers/act/", fields)
    assert shown_world.trigger().active


def test_even_a_small_catch_up_is_shown_before_it_starts(pages, shown_world):
    trigger = shown_world.schedule(cron="0 * * * *", start="2026-06-01 10:00", missed="all", auto_activate=False)
    question = act(pages(), "resume", trigger).text
    assert "start 3 runs" in question
    assert "--yes" not in question
    assert shown_world.runs() == []


def test_resuming_offers_a_backfill_of_exactly_the_paused_fires(pages, shown_world):
    trigger, client = shown_world.schedule(cron="30 * * * *"), pages()
    act(client, "pause", trigger)
    shown_world.set("+3h")
    text = act(client, "resume", trigger).text
    assert "It skipped 3 fires while paused." in text
    offer = re.search(r'href="([^"]+)">Backfill', text)[1]
    assert offer in client.get(f"/triggers/{trigger.pk}/").text
    assert "from=2026-06-01T12:30:00Z&to=2026-06-01T14:30:00Z" in unescape(offer)
    assert client.get(unescape(offer)).status_code == 200


def test_the_site_search_finds_jobs_triggers_and_runs(pages, fleet):
    client, run = pages("viewer"), fleet.runs("broken")[0]
    assert 'href="/jobs/overdue/"' in client.get("/search/", {"q": "invoices"}).text
    assert f"Run {run.pk} of broken" in client.get("/search/", {"q": f"#{run.pk}"}).text
    found = client.get("/search/", {"q": "30 2 * * *"}).text
    assert "Preview it" in found
    assert f'href="/triggers/{fleet.trigger("nightly").pk}/"' in found
    assert "Nothing matches" in client.get("/search/", {"q": "absent"}).text


def test_a_failed_runs_bar_has_a_cross_so_that_it_needs_no_colour(pages, fleet):
    bars = re.findall(r'<a href="/runs/\d+/" class="is-(\w+)"(.*?)</a>', pages().get("/triggers/").text, re.DOTALL)
    assert {state for state, shapes in bars if 'class="cross"' in shapes} == {"failed"}
