"""Lists can be narrowed to a team, and show nothing of teams to somebody who has none."""

import re

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.teams import create_team, grant
from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.secrets.store import set_secret
from schedapp.engine.token_workers import NewWorker, add_worker
from schedapp.models.clock import current_time
from schedapp.spec.alerts import ChannelSpec

PAGES = ["", "problems/", "jobs/", "triggers/", "runs/", "audit/", "alerts/", "secrets/", "status/workers/"]
PAGES += [f"admin/schedapp/{model}/" for model in ("job", "trigger", "run")]
ROUTES = ["jobs", "triggers", "runs", "backfills", "audit", "alerts", "channels", "secrets", "workers", "overview"]


@pytest.fixture
def two_teams(world, user_with):
    """The administrator is in `data`, whose things are named `ours`. Those of `ops` are named `theirs`."""
    world.set(current_time().replace(microsecond=0))
    for name, mark in (("data", "ours-1"), ("ops", "theirs-1")):
        team = create_team(name, SYSTEM, world.now, uses_shared_workers=True, confirmed=True)
        job = {"name": mark, "team": name, "shell": "true", "triggers": {"name": "t", "cron": "0 * * * *"}}
        world.deploy({"jobs": [job]}, source=name)
        set_secret(mark, "value", SYSTEM, world.now, team)
        set_channel(ChannelSpec.parse({"name": mark, "team": name, "url": "json://127.0.0.1/"}), SYSTEM, world.now)
        add_worker(NewWorker.parse({"name": mark, "team": name}), SYSTEM, world.now)
        world.start(mark)
        world.work(fail=["main"])
        start_backfill(
            plan_backfill(world.trigger(mark), "2026-01-01T00:00", "2026-01-01T01:00", "none", world.now),
            SYSTEM,
            world.now,
        )
        if name == "data":
            grant(team, "viewer", SYSTEM, world.now, user=user_with("admin").username)
    world.work()
    detect(world.now)


def test_so_can_the_search_the_map_and_the_clock_changes(two_teams, world, pages, api):
    for team, mark in (("data", "ours-1"), ("ops", "theirs-1")):
        triggers = [{"name": "a", "after": mark}, {"name": "t", "cron": "30 2 * * *", "timezone": "Europe/Paris"}]
        world.deploy({"jobs": [{"name": f"{mark}b", "team": team, "shell": "true", "triggers": triggers}]}, source=mark)
    browser, program = pages(), api()
    lists = [(browser, path) for path in ("/search/?q=s-1&", "/map/?", "/clock-changes/?")]
    for client, address in [*lists, (program, "/api/v1/dependencies?"), (program, "/api/v1/clock-changes?")]:
        assert named_for_each_choice(client, address) == [{"ours", "theirs"}, {"ours"}, {"theirs"}], address
        assert client is program or "My teams" in client.get(address).text


def named_for_each_choice(client, address):
    texts = (client.get(f"{address}team={team}").text for team in ("", "mine", "ops"))
    return [set(re.findall(r"(ours|theirs)-1", text)) for text in texts]


def test_every_list_can_be_narrowed(two_teams, pages, api):
    browser, program = pages(), api()
    lists = [(browser, f"/{path}?") for path in PAGES] + [(program, f"/api/v1/{path}?") for path in [*ROUTES, "agenda"]]
    for client, address in [*lists, (browser, "/calendar/?view=tonight&")]:
        assert named_for_each_choice(client, address) == [{"ours", "theirs"}, {"ours"}, {"theirs"}], address
    runs = [
        sum(day["runs"] for day in program.get(f"/api/v1/days?start=2026-01-01&team={team}").json())
        for team in ("", "mine")
    ]
    assert runs[0] == 2 * runs[1] > 0
    assert "did you mean 'data'" in program.get("/api/v1/jobs?team=dta").json()["detail"]

    feed = program.post("/api/v1/feeds", {"name": "feed", "team": "mine"}, "application/json").json()
    assert feed["covers"] == "team data"
    assert set(re.findall(r"(ours|theirs)-1", browser.get(feed["url"]).text)) == {"ours"}


def test_mine_is_empty_for_somebody_in_no_team(two_teams, api):
    assert api("viewer").get("/api/v1/runs?team=mine").json()["items"] == []


def test_nothing_shows_of_teams_until_there_is_one(world, pages):
    def mentions(role):
        paths = [*PAGES, "calendar/", "feeds/", "triggers/new/", "account/", "users/", "alerts/channels/new/"]
        client, control = (
            pages(role),
            re.compile(r'name="(job\.)?team"|/teams/|[?&]team=|>\s*Team\s*<|"role" value="none"'),
        )
        return [path for path in paths if control.search(client.get(f"/{path}").text)]

    world.schedule(cron="0 * * * *")
    assert mentions("admin") == ["users/"]
    create_team("data", SYSTEM, world.now)
    assert mentions("editor") == []


def test_a_list_stays_narrowed_when_it_refreshes(two_teams, pages):
    browser, polls = pages(), []
    for path in PAGES:
        found = re.findall(r'hx-get="([^"]+)"\s+hx-trigger="every', browser.get(f"/{path}?team=ops").text)
        polls += [address for address in found if address.partition("?")[0] == f"/{path}"]
    assert len(polls) == 7
    assert [address for address in polls if "ours-1" in browser.get(address).text] == []
