"""What is expected of a chain, checked against what the engine then does."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from schedapp.engine.operations.approve import answer_approval
from schedapp.engine.scheduling.pause import pause_triggers, start_maintenance
from schedapp.models import Run
from schedapp.models.fields import from_micros, to_micros
from schedapp.reports.health.deadline_risks import deadline_risks, explain_risks
from schedapp.reports.health.waiting import Waits
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.chains.chain import Chain
from schedapp.reports.upcoming.chains.estimate import estimate
from schedapp.reports.upcoming.chains.impact import impact_of_maintenance, impact_of_pausing
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.chains.simulation import Simulation
from schedapp.reports.upcoming.forecast import forecast
from schedapp.spec.actions import Answer
from schedapp.timetable.instants import DAY, to_instant
from tests.support.chains import MINUTES, NIGHTLY, Nights
from tests.support.world import ADMIN, utc

TANGLE = """
    pools: [{name: db, slots: 1}]
    jobs:
      - {name: extract, shell: "true", pool: db, triggers: [{name: t, cron: "0 2 * * *"}]}
      - {name: rival, shell: "true", pool: db, triggers: [{name: t, cron: "50 1 * * *"}]}
      - {name: rates, shell: "true", triggers: [{name: t, cron: "0 */8 * * *", jitter: 5m}]}
      - name: load
        steps:
          - {name: copy, shell: "true"}
          - {name: index, shell: "true", needs: [copy], window: {from: "05:00", to: "07:00"}}
          - {name: alarm, shell: "true", needs: [copy], when: one_failed}
        triggers: [{name: t, after: [extract, rates]}]
      - name: report
        steps:
          - {name: wait, wait_for: {job: load, step: index, offset: 1h}}
          - {name: write, shell: "true", needs: [wait]}
        triggers: [{name: t, cron: "0 3 * * *"}]
      - {name: page, shell: "true", triggers: [{name: t, after: {jobs: [load], state: failed}}]}
      - {name: slow, shell: "true", triggers: [{name: t, after: rates, max_fires: 7}]}
"""


def sentence(world, job="report"):
    found = estimate(world.trigger(job), world.now, ZoneInfo("UTC"))
    return f"{found.sentence} {found.detail}"


@pytest.mark.parametrize("seen_at", ["01:00", "02:10", "04:00"])
def test_the_engine_does_what_was_expected(world, seen_at):
    world.deploy(TANGLE)
    nights = Nights(world, MINUTES | {"rival": 40, "rates": 5, "write": 10, "slow": 600})
    nights.play(f"2026-06-03 {seen_at}")
    start_maintenance(ADMIN, world.now, utc("2026-06-04 05:30"), start=utc("2026-06-04 04:30"))
    links, began, until = Links(), world.now, utc("2026-06-04 07:00")
    played = Simulation(Chain(links.job_ids, links, began), to_micros(began), to_micros(until))
    expected = {(run.job.name, from_micros(run.due), from_micros(run.done)) for run in played.runs}
    nights.play("2026-06-05 01:00")
    real = Run.objects.filter(state="succeeded", finished_at__gt=began, scheduled_for__lte=until)
    assert expected == set(real.values_list("job__name", "scheduled_for", "finished_at"))
    assert {name for name, _, _ in expected} == {"extract", "rival", "rates", "load", "report", "slow"}


def test_the_estimate_says_more_as_history_grows(world):
    world.deploy(NIGHTLY)
    nights = Nights(world)
    assert "too little history to say when it will be done. extract has yet to succeed" in sentence(world)
    nights.play("2026-06-04 12:00")
    assert sentence(world).startswith(
        "Usually done by 05:20 UTC. It is decided by step copy of load, which takes about 2h."
    )
    assert "too little history to say how late" in sentence(world)
    nights.play("2026-06-05 12:00", copy=150)
    nights.play("2026-06-21 12:00")
    assert sentence(world).startswith("Usually done by 05:20 UTC; 19 nights in 20 by 05:50 UTC. It is decided by")
    assert sentence(world, "extract").startswith("Usually done by 02:30 UTC; 19 nights in 20 by 02:30 UTC.")
    world.deploy(NIGHTLY.replace("needs: [copy]", 'needs: [copy], window: {from: "07:00", to: "09:00"}'))
    assert "by 07:50 UTC. It is decided by step index of load, which waits for its window until 07:00" in sentence(
        world
    )
    pause_triggers([world.trigger("extract")], ADMIN, world.now)
    assert "No run is expected" in sentence(world)


def test_a_fan_out_waits_for_its_window_only_once(world):
    keys = 'for_each: [1, 2, 3, 4], max_parallel: 2, window: {from: "04:00", to: "09:00"},'
    world.deploy(NIGHTLY.replace("name: copy,", f"name: copy, {keys}"))
    nights = Nights(world, MINUTES | {"copy": 30})
    for now in ("2026-06-04 12:00", "2026-06-05 02:45"):
        nights.play(now)
        assert "by 05:50 UTC. It is decided by step copy of load, which waits for its window until 04:00" in sentence(
            world
        )
    assert world.runs("report")[-1].finished_at == utc("2026-06-04 05:50")


def test_a_deadline_at_risk_names_the_approval_that_it_waits_for(world):
    world.deploy(NIGHTLY.replace('name: copy, shell: "true"', "name: copy, approval: true"))
    nights = Nights(world)
    nights.play("2026-06-02 03:30")
    answer_approval(world.runs("load")[0], Answer.parse({}), ADMIN, world.now, approved=True)
    nights.play("2026-06-03 05:20")
    [(cause, _)] = explain_risks(deadline_risks(world.now), Waits(world.now, UTC), world.now)
    assert cause.endswith(
        "06:10 UTC, not 06:00 UTC, as step copy of load has been waiting for approval since 02:30 UTC."
    )


def test_the_calendar_counts_what_follows_unless_it_is_paused(world):
    world.deploy(NIGHTLY)
    Nights(world).play("2026-06-02 12:00")
    start = to_instant(world.now)

    def coming(days=0):
        found = agenda(world.now, start + days * DAY, start + (days + 1) * DAY).coming
        return [(entry.job, entry.state, f"{entry.starts_at:%H:%M}") for entry in found]

    night = [("extract", "planned", "02:00"), ("load", "expected", "02:30"), ("report", "expected", "05:00")]
    assert coming() == coming(300) == night
    for _ in range(2):  # Totals are kept between requests.
        load = forecast(world.now, start, start + 2 * DAY)
        assert load.runs_between([start, start + DAY, start + 2 * DAY]) == [3, 3]
        assert (sum(load.running), max(load.running)) == (400, 1)
    pause_triggers([world.trigger("load")], ADMIN, world.now, world.now + timedelta(1))
    assert (coming(), coming(1)) == (night[:1], night)


def test_a_very_frequent_chain_says_how_far_it_is_counted(world):
    world.deploy(NIGHTLY.replace('cron: "0 2 * * *"', "every: 1s"))
    start = to_instant(world.now)
    assert forecast(world.now, start, start + 7 * DAY).expected_until < world.now + timedelta(hours=1)


def test_what_a_pause_or_maintenance_would_hit(world):
    world.deploy(NIGHTLY)
    Nights(world).play("2026-06-02 12:00")

    def pausing(job, until=None):
        hits = impact_of_pausing({world.trigger(job).pk: until and utc(until)}, world.now)
        return [(hit.trigger, hit.lost_runs, hit.missed_deadlines) for hit in hits]

    def maintenance(start, until, label=""):
        span = {"start": utc(f"2026-06-03 {start}"), "until": utc(f"2026-06-03 {until}")}
        pause = start_maintenance(ADMIN, world.now, **span, label=label, dry_run=True)
        return {hit.trigger: hit.effect for hit in impact_of_maintenance(pause, world.now)}

    assert pausing("extract") == [("report/t", 7, 7), ("load/t", 7, 0)]
    assert pausing("load", "2026-06-03 12:00") == [("report/t", 1, 1)]
    assert pausing("extract", "2026-06-03 01:00") == pausing("report") == []
    assert maintenance("08:00", "09:00") == maintenance("01:00", "09:00", "other") == {}
    assert maintenance("04:55", "05:10") == {"report/t": "It would be done by Wed 3 Jun 2026 05:30 UTC, 10m later."}
    assert "miss its deadline of Wed 3 Jun 2026 06:00 UTC" in maintenance("02:15", "04:00")["report/t"]
    assert maintenance("01:00", "03:00")["load/t"] == "It would lose the run due Wed 3 Jun 2026 02:00 UTC."


def test_moving_a_chain_past_its_deadline_says_that_the_deadline_slips_a_day(world, terminal):
    world.set(datetime.now(UTC)).deploy(NIGHTLY)

    def moved_to(cron):
        return terminal("triggers", "update", "extract/t", "--cron", cron, "--dry-run").out

    assert "Its deadline would come 23h30m after it is due, and not 4h." in moved_to("30 6 * * *")
    assert "deadline" not in moved_to("0 23 * * *")


def test_a_wait_below_a_manual_run_is_not_taken_to_be_stuck(world):
    rates = '      - {name: rates, shell: "true", triggers: [{name: t, cron: "0 2 * * *"}]}\n'
    world.deploy(NIGHTLY.replace("steps: [", "steps: [{name: wait, wait_for: {job: rates}}, ") + rates)
    nights = Nights(world, MINUTES | {"rates": 5})
    nights.play("2026-06-04 12:00")
    world.start("extract")
    assert sentence(world).startswith("Expected to be done by 15:20 UTC.")
