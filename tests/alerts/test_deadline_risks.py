"""A deadline that has become unlikely is on the overview and is alerted once, before it passes."""

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.scheduling.pause import pause_triggers, start_maintenance
from schedapp.models import Alert
from schedapp.reports.health.problems import overview
from schedapp.reports.history.why import explain
from schedapp.spec.alerts import ChannelSpec
from tests.support.chains import NIGHTLY, Nights
from tests.support.world import ADMIN, utc


@pytest.fixture
def nights(world):
    world.deploy(NIGHTLY)
    (nights := Nights(world)).play("2026-06-02 12:00")
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), ADMIN, world.now)
    return nights


def warned(world):
    """What the overview says, and how many alerts there have been."""
    detect(world.now)
    detect(world.now, world.now)
    shown = [each.cause for each in overview(world.now, 100).problems if each.kind == "deadline_at_risk"]
    return shown, Alert.objects.filter(occasion="deadline_at_risk").count()


def test_a_slow_run_upstream_is_told_once_as_soon_as_the_slack_is_gone(world, nights):
    for day, before in (("03", 0), ("04", 1)):
        nights.play(f"2026-06-{day} 03:10", extract=100)
        assert warned(world) == ([], before)
        nights.play(f"2026-06-{day} 03:11")
        cause = "It is expected by 06:01 UTC, not 06:00 UTC, as extract has been running since 02:00 UTC."
        assert warned(world) == ([cause], before + 1)
        nights.play(f"2026-06-{day} 05:59")
        assert warned(world)[1] == before + 1
        nights.play(f"2026-06-{day} 06:00")
        assert warned(world) == ([], before + 1)
    alert = Alert.objects.filter(occasion="deadline_at_risk").last()
    assert (alert.title, alert.path) == (
        "report/t is unlikely to meet its deadline",
        f"/runs/{world.runs('extract')[-1].pk}/",
    )


def test_a_delay_within_the_slack_is_no_news(world, nights):
    for hour in range(1, 7):
        nights.play(f"2026-06-03 0{hour}:00", extract=69)
        assert warned(world) == ([], 0)


def test_a_failure_upstream_is_a_risk_until_it_is_retried(world, nights):
    world.work("2026-06-03 02:00", fail=list(world.job("extract").current.plan.steps))
    assert warned(world) == (["It waits for extract, whose run failed. It broke."], 1)
    clear_run(world.runs("extract")[-1], ADMIN, world.now, downstream=True)
    assert warned(world) == ([], 1)


def test_a_retry_that_starts_nothing_downstream_is_named_as_the_cause(world, nights):
    world.work("2026-06-03 02:00", fail=["main"])
    clear_run(run := world.runs("extract")[-1], ADMIN, world.now)
    world.work()
    [problem] = overview(world.now, 100).problems
    assert problem.cause.startswith("It waits for extract, whose run succeeded, but was not passed on.")
    assert problem.path == f"/runs/{run.pk}/"
    why = explain(world.trigger("report"), "today", world.now).sentence
    assert f"Run {run.pk} of extract was cleared or marked, which starts nothing unless asked" in why


def test_alerts_down_a_chain_say_which_night_they_are_for(world, nights):
    world.deploy(NIGHTLY.replace('name: report, shell: "true"', "name: report, approval: true"))
    nights.play("2026-06-03 05:10")
    detect(world.now)
    body = Alert.objects.get(occasion="approval").body
    assert "of load, 2026-06-03 05:00:00 UTC, for the due time 2026-06-03 02:00:00 UTC." in body


def test_maintenance_ahead_is_a_risk_unless_the_trigger_is_paused(world, nights):
    nights.play("2026-06-03 02:10")
    start_maintenance(ADMIN, world.now, utc("2026-06-03 05:30"), start=utc("2026-06-03 04:00"))
    assert "step index of load waits for maintenance until 05:30 UTC" in warned(world)[0][0]
    pause_triggers([world.trigger("report")], ADMIN, world.now)
    assert warned(world) == ([], 1)
