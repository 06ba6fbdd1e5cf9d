"""What is expected of a chain, through the pages, the editor and the command line."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from schedapp.models import Pause
from tests.support.chains import NIGHTLY, Nights


@pytest.fixture(autouse=True)
def history(world):
    now = datetime.now(UTC)
    hour = (now.hour + 3) % 24  # So that no run is under way.
    jobs = NIGHTLY.replace("0 2 *", f"0 {hour} *").replace('"06:00"', "4h")
    world.set(now - timedelta(3)).deploy(jobs)
    Nights(world).play(now)
    return jobs


def test_the_pages_and_commands_follow_the_chain(world, pages, terminal, history):
    client = pages()
    assert client.get("/?range=24h").text.count('aria-label="Expected: After') == 2
    assert (
        "After load has succeeded"
        in client.get(f"/calendar/?view=agenda&at={int(world.now.timestamp())}&span=86400").text
    )
    assert "expected runs of jobs that follow others" in client.get("/calendar/").text
    assert "decided by step copy of load" in client.get(f"/triggers/{world.trigger('report').pk}/").text
    assert "Usually done by" in terminal("estimate", "report/t").out
    reply = json.loads(terminal("estimate", "report/t", "--json").out)
    assert [step["seconds"] / 60 for step in reply["path"]] == [30, 120, 30, 20]
    assert terminal("agenda").out.count("expected") == 2

    looks_back = '{name: copy, shell: "true"}, {name: past, wait_for: {job: report, offset: 1d}}'
    world.deploy(history.replace('{name: copy, shell: "true"}', looks_back))
    page = client.get("/map/?job=report").text
    assert (page.count("data-key"), page.count("data-to"), "A step waits for it" in page) == (3, 2, True)
    assert client.get("/map/?job=nothing").status_code == 404
    assert "wait_for" in terminal("map", "--job", "extract").out


def test_a_job_with_no_chain_has_its_estimate_fetched_apart(world, pages, history):
    world.deploy(history[: history.index("      - name: load")], prune=True)
    client, path = pages(), f"/triggers/{world.trigger('extract').pk}/"
    assert f'hx-get="{path}estimate/"' in client.get(path).text
    assert "Usually done by" in client.get(f"{path}estimate/").text


def test_a_chain_with_a_pool_has_its_estimate_fetched_apart(world, pages, history):
    world.deploy("    pools: {db: 1}" + history.replace("name: extract,", "name: extract, pool: db,"))
    client, path = pages(), f"/triggers/{world.trigger('report').pk}/"
    assert f'hx-get="{path}estimate/"' in client.get(path).text
    panel = client.get(f"{path}estimate/").text
    assert "Usually done by" in panel
    assert "See the map" in panel


def test_pages_ask_before_a_pause_that_reaches_downstream(world, pages):
    client, key = pages("admin"), world.trigger("extract").pk
    forms = {
        "/triggers/act/": {"do": "pause", "trigger": key},
        f"/triggers/{key}/pause-until/": {"until": "2d"},
        "/maintenance/": {"until": "2d"},
    }
    for path, values in forms.items():
        assert "miss its deadline" in client.post(path, values).text
        assert not Pause.objects.exists()
    for path, values in forms.items():
        assert client.post(path, values | {"confirmed": "yes"}).status_code == 302
    assert Pause.objects.count() == 3


def test_dry_runs_and_the_editor_say_what_would_be_hit(world, terminal, form, history):
    for command in (
        ("triggers", "pause", "extract/t"),
        ("triggers", "pause", "--job", "load", "--until", "2d"),
        ("maintenance", "start", "--until", "2d"),
    ):
        assert "report/t: It would lose" in terminal(*command, "--dry-run").out
    assert "No job or deadline" in terminal("triggers", "pause", "report/t", "--dry-run").out
    terminal("triggers", "pause", "extract/t", "--until", "2020-01-01", "--dry-run", status=2)
    assert not Pause.objects.exists()

    due = world.trigger("extract").next_due_at
    world.deploy(history.replace("4h", f'"{due + timedelta(hours=4):%H:%M}"'))
    later = f"0 {(due.hour + 1) % 24} * * *"
    said = terminal("triggers", "update", "extract/t", "--cron", later, "--dry-run").out
    assert "1h later. It would miss its deadline" in said
    editor = form(f"/triggers/{world.trigger('extract').pk}/edit/")
    assert "would hit" not in editor.press("preview").text
    assert "1h later. It would miss its deadline" in editor.fill({"cron": later}).press("preview").text
