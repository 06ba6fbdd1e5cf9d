import pytest

from schedapp.api.changes import show_changes
from schedapp.reports.upcoming.clock_changes import coming_changes

ZONE = {"timezone": "America/Los_Angeles"}


@pytest.mark.parametrize(("max_fires", "affected"), [(3, 0), (4, 1)])
def test_a_trigger_is_affected_only_if_it_has_a_fire_left_for_the_missing_hour(world, max_fires, affected):
    world.set("2027-03-13 00:00").schedule(cron="20 1,2 * * *", max_fires=max_fires, **ZONE)
    assert coming_changes(world.now)[0].affected == affected


@pytest.mark.parametrize(("max_fires", "codes"), [(70, []), (80, ["dst_gap"])])
def test_a_dry_run_counts_the_fires_that_are_already_used(world, monkeypatch, max_fires, codes):
    world.set("2027-01-01 12:00").schedule(cron="20 2 * * *", max_fires=60, **ZONE)
    world.work("2027-02-01 12:00")
    monkeypatch.setattr("schedapp.api.changes.current_time", lambda: world.now)
    trigger = {"name": "t", "cron": "20 2 * * *", "max_fires": max_fires, **ZONE}
    result = world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": [trigger]}]}, dry_run=True)
    assert [warning["code"] for warning in show_changes(result, True)["warnings"]] == codes
