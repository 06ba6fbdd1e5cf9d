"""The planning commands, and through them their routes."""

import json

import pytest
from typer.testing import CliRunner

from schedapp.cli.main import make_app
from schedapp.client import http
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.users import create_token
from schedapp.spec.problems import InvalidInput
from tests.support.planning import add_scheduler, add_worker


@pytest.fixture
def cli(live_server, shown_world, user_with, monkeypatch):
    shown_world.deploy("""
        calendars: {us: {holidays: US}}
        jobs:
          - name: report
            shell: "true"
            labels: {team: data}
            triggers: [{name: t, cron: "30 2 * * *", timezone: America/New_York, calendar: us}]
          - {name: sync, shell: "true", triggers: [{name: a, cron: "30 6 * * *"}]}
    """)
    monkeypatch.setenv("SCHEDAPP_URL", live_server.url)
    monkeypatch.setenv("SCHEDAPP_TOKEN", create_token(user_with("operator"), SYSTEM, shown_world.now))

    def run(line):
        printed = CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)
        assert printed.exit_code == 0, printed.output
        return json.loads(printed.stdout) if "--json" in line else printed.output

    yield run
    # A connection that is kept alive would keep the server's thread, and its hold on the database.
    http._client().close()
    http._client.cache_clear()


def test_why(cli):
    assert "(Juneteenth National Independence Day)" in cli("why report 2026-06-19 2:30")
    assert cli("why report/t last sunday --json")["code"] == "not_created"
    with pytest.raises(InvalidInput, match="not a day or a time"):
        cli("why report whenever")


def test_forecast_agenda_and_quieter(cli):
    reply = cli("forecast --json")
    assert (reply["peak"], len(reply["hours"])) == (2, 168)
    assert reply["busiest"][0] == {"at": "2026-06-02T06:30:00Z", "running": 2, "starting": 2}
    assert "At most 1 run at once, from 1 trigger; no worker is running." in cli("forecast --label team=data")
    rows = cli("agenda --from 2026-06-19 --to 2026-06-19 --tz UTC --json")
    assert [(row["job"], row["state"]) for row in rows] == [("report", "excluded"), ("sync", "planned")]
    assert "Juneteenth" in cli("agenda --to 30d")
    assert "Use: 31 6 * * *" in CliRunner().invoke(make_app(), ["quieter", "30 6 * * *"]).output
    with pytest.raises(InvalidInput, match="at most 42 days"):
        cli("forecast --to 43d")


def test_days_interruptions_and_the_agenda_of_a_past_day(cli, world):
    add_scheduler("2026-06-01 11:00", "2026-06-01 12:00")
    add_scheduler("2026-06-05 11:59", "2026-06-05 12:00")
    world.work("2026-06-05 12:00")
    cli("maintenance start --from 2026-06-07 --until 1d --tz UTC")
    span = "--from 2026-06-04 --to 2026-06-07 --tz UTC"
    days = [(day["day"][-2:], day["runs"], day["missed"], day["planned"]) for day in cli(f"days {span} --json")]
    assert days == [("04", 0, 2, 0), ("05", 2, 0, 0), ("06", 0, 0, 2), ("07", 0, 0, 0)]
    assert cli(f"days {span}").splitlines()[1].split() == ["2026-06-04", "0", "0", "2", "0", "0"]
    assert [row["kind"] for row in cli(f"interruptions {span} --json")] == ["outage", "maintenance"]
    assert "No scheduler was running." in cli(f"interruptions {span}")
    rows = cli("agenda --from 2026-06-03 --to 2026-06-03 --tz UTC --json")
    assert [(row["state"], row["due_at"]) for row in rows] == [("missed", "2026-06-03T06:30:00Z")] * 2


def test_the_forecast_names_a_queue_with_too_few_slots(cli, world):
    add_worker(world.now, slots=1)
    assert "The queue default has 1 slot and needs 2, from 2026-06-0" in cli("forecast")


def test_clock_changes(cli):
    assert "report/t (America/New_York): Sun 14 Mar 2027 has no 02:30. This runs at 03:00 EDT." in cli("clock-changes")
    assert cli("clock-changes --days 14 --json") == []


def test_skipping_a_fire_and_taking_it_back(cli, world):
    assert cli("skip report --json")["due_at"] == "2026-06-02T06:30:00Z"
    assert cli("skip report --json")["due_at"] == "2026-06-03T06:30:00Z"
    assert "no longer skips" in cli("skip report --undo --at 2026-06-03T02:30")
    assert cli("skipped").count("Skipped by operator") == 1
    with pytest.raises(InvalidInput, match="not one of the coming due times"):
        cli("skip report --at 2026-06-03T02:31")
    world.work("2026-06-02 06:30")
    world.work("2026-06-03 06:30")
    assert world.history("report") == ["06:30 skipped", "06:30 succeeded"]


def test_maintenance(cli):
    pause = cli("maintenance start --from 2026-06-02 --until 1d --tz Asia/Tokyo --json")
    assert (pause["starts_at"], pause["until"]) == ("2026-06-01T15:00:00Z", "2026-06-02T15:00:00Z")
    assert "everything" in cli("maintenance list")
    assert {row["state"] for row in cli("agenda --json")} == {"maintenance"}
    cli(f"maintenance end {pause['id']}")
    assert cli("maintenance list --json") == []
    assert "No trigger has the label" in cli("maintenance start --until 1h --label team=none")


def test_feeds(cli, client):
    address = cli("feeds create Reports --job report").strip()
    path = address[address.index("/feeds/") :]
    assert "SUMMARY:report/t" in client.get(path).text
    [feed] = cli("feeds list --json")
    assert feed["covers"] == "job report" and "url" not in feed
    cli(f"feeds revoke {feed['id']}")
    assert client.get(path).status_code == 404
