"""Daily summaries, the charts that are drawn from them, and the trends that they show."""

import random
from datetime import timedelta

import pytest

from schedapp.engine.definitions.demo import load_demo, remove_demo
from schedapp.engine.storage.prune import prune, set_retention
from schedapp.engine.storage.summarise import summarise
from schedapp.models import DailySummary, Job, Run, Team
from schedapp.models.clock import current_time
from schedapp.models.fields import SECOND
from schedapp.models.summary import Histogram, Summary
from schedapp.models.trends import find_growth, find_slowdown
from schedapp.reports.health.metrics import metrics
from schedapp.reports.health.problems import overview
from schedapp.reports.history.job_statistics import percentile
from schedapp.reports.history.job_trends import job_trends
from schedapp.services.scheduler import Scheduler
from tests.support.world import ADMIN, World

HTMX = {"HX-Request": "true"}


def run(world, seconds, state="succeeded", late=0, **outcome):
    """Work the next fire of the job's trigger."""
    world.tick(world.trigger().next_fire_at)
    claimed = world.set(f"+{late}s").claim()
    world.set(f"+{seconds}s").finish(claimed, state, **outcome)


def catch_up(world):
    list(summarise(world.set("+6m").now))


def problems(world):
    found = overview(world.now, 10)
    assert found.counts.problems == len(found.problems)
    return [problem.title for problem in found.problems if problem.kind in ("slower", "outgrowing")]


def test_a_days_figures_are_the_same_before_and_after_they_are_summarised(world):
    world.schedule(cron="0 * * * *", jitter="5m")
    run(world, 10, late=2, peak_memory=50_000_000)
    catch_up(world)
    run(world, 30, late=4, peak_memory=90_000_000)
    run(world, 20, late=60)
    run(world, 500, "failed", late=4)
    [day] = (before := job_trends(world.job(), world.now)).days
    assert (day.succeeded, day.failed, day.median_duration, day.p95_duration) == (3, 1, 20, 30)
    assert (day.median_lateness, day.p95_lateness, day.peak_memory) == (4, 60, 90_000_000)
    catch_up(world)
    catch_up(world)
    assert job_trends(world.job(), world.now).days == before.days
    assert DailySummary.objects.get().succeeded == 3


def test_two_schedulers_and_a_restart_count_each_run_once(world, monkeypatch):
    monkeypatch.setattr("schedapp.engine.storage.summarise._RUNS_AT_ONCE", 2)
    world.schedule(cron="0 * * * *")
    for _ in range(7):
        run(world, 1)
    now = world.set("+6m").now
    assert not job_trends(world.job(), now).complete
    next(summarise(now))
    list(zip(summarise(now), summarise(now), strict=False))
    assert DailySummary.objects.get().succeeded == 7
    assert job_trends(world.job(), now).complete


def test_the_scheduler_summarises_by_itself(world):
    world.schedule(cron="0 * * * *")
    run(world, 1)
    Scheduler().turn(world.set("+6m").now)
    assert DailySummary.objects.get().succeeded == 1


def test_ninety_days_outlast_the_runs_and_no_more(world):
    world.schedule(cron="0 13 */3 * *")
    set_retention({"run_days": 1, "log_days": 1}, ADMIN, world.now)
    for _ in range(34):
        run(world, 5)
        list(prune(world.set("+6m").now))
    trends = job_trends(world.job(), world.now)
    assert Run.objects.count() == 20
    assert trends.days[0].day - trends.first_day < timedelta(3)
    assert 30 <= len(trends.days) <= DailySummary.objects.count() <= 32


def test_a_slower_revision_is_a_problem_until_it_is_mended(world):
    def deploy_and_run(command, seconds, times):
        world.schedule({"shell": command}, cron="0 * * * *")
        for _ in range(times):
            run(world, seconds)
        catch_up(world)
        return problems(world)

    assert deploy_and_run("quick", 40, 8) == deploy_and_run("slow", 120, 4) == []
    assert deploy_and_run("slow", 120, 1) == ["job is three times slower since revision 2"]
    assert deploy_and_run("still slow", 120, 5) == ["job is three times slower since revision 2"]
    assert deploy_and_run("mended", 40, 5) == []


def test_growth_is_a_problem_until_the_schedule_has_room(world):
    world.schedule(cron="0 13 * * *")
    for day in range(20):
        run(world, 3600 * (4 + day / 2))
    catch_up(world)
    assert problems(world) == ["job will outgrow its interval in about three weeks"]
    world.schedule(cron="0 13 * * MON")
    catch_up(world)
    assert problems(world) == []


def summaries(seconds_on, days, runs_a_day):
    """A new revision every five days."""
    for day in days:
        summary = Summary(1, day, day // 5 + 1)
        for _ in range(runs_a_day):
            summary.durations.add(round(seconds_on(day) * SECOND))
        yield summary


HARMLESS = {
    "noisy": lambda chance, day: 100 * chance.lognormvariate(0, 0.5),
    "spiky": lambda chance, day: chance.gauss(100, 5) * (10 if chance.random() < 0.15 else 1),
    "quiet weekends": lambda chance, day: chance.gauss(100, 5) * (1 if day % 7 < 2 else 4),
    "month so far": lambda chance, day: chance.gauss(100, 2) + day % 30 * 4,
    "tiny": lambda chance, day: 0.1 if day < 60 else 0.9,
    "one small step": lambda chance, day: chance.gauss(100, 2) + 60 * (day > 62),
}


@pytest.mark.parametrize("shape", HARMLESS)
@pytest.mark.parametrize(("days_apart", "runs_a_day"), [(1, 1), (1, 10), (7, 1)])
def test_noisy_and_sparse_history_raises_no_alarm(shape, days_apart, runs_a_day):
    for seed in range(4):
        chance = random.Random(seed)
        history = list(summaries(lambda day: HARMLESS[shape](chance, day), range(0, 90, days_apart), runs_a_day))  # noqa: B023
        points = [(summary.day, summary.durations.percentile(50)) for summary in history]
        for count in range(len(history) * 2 // 3, len(history), 3):
            today = history[count - 1].day
            assert (find_slowdown(history[:count], today), find_growth(points[:count], today)) == (None, None)


def test_real_changes_are_found_through_noise_and_a_slowdown_is_blamed_on_no_later_revision():
    chance = random.Random(1)

    def tripled_on(first_day):
        return list(summaries(lambda day: chance.gauss(100, 10) * (3 if day >= first_day else 1), range(42), 1))

    assert find_slowdown(tripled_on(30), 41).revision == 7
    assert find_slowdown(tripled_on(30), 55) is None
    assert find_slowdown(tripled_on(28), 41) is None
    growth = find_growth([(day, chance.gauss(100 + 5 * day, 8)) for day in range(60)], 59)
    assert growth.per_day == pytest.approx(5, rel=0.15)


def test_a_histograms_percentiles_are_within_a_tenth():
    chance, histogram = random.Random(1), Histogram()
    values = [round(chance.lognormvariate(16, 2)) for _ in range(2000)]
    for value in values:
        histogram.add(value)
    for percent in (10, 50, 95):
        found = Histogram(histogram.stored()).percentile(percent)
        assert found * SECOND == pytest.approx(percentile(values, percent), rel=0.1)


def test_the_demo_shows_both_trends_in_the_pages_the_api_and_the_cli(pages, api, terminal):
    world = World().set(current_time())
    titles = [
        "search-reindex will outgrow its interval in about three weeks",
        "ledger-close is three times slower since revision 2",
    ]
    load_demo(ADMIN, world.now)
    assert problems(world) == titles
    charts = pages("viewer").get("/jobs/ledger-close/trends/", headers=HTMX).text
    assert (charts.count('role="img"'), charts.count('class="revision"'), titles[1] in charts) == (4, 4, True)
    answer = api("viewer").get("/api/v1/jobs/search-reindex/trends").json()
    assert (len(answer["days"]), answer["problems"][0]["title"]) == (89, titles[0])
    assert titles[1] in terminal("jobs", "trends", "ledger-close").out
    assert "No run of it" in terminal("jobs", "trends", "sales-digest").err
    remove_demo(ADMIN, world.now)
    assert (problems(world), DailySummary.objects.count()) == ([], 0)


def test_prometheus_gets_the_last_success_however_many_failures_follow(world, monkeypatch):
    world.schedule(cron="0 * * * *")
    run(world, 7)
    success = f'schedapp_job_last_success_timestamp_seconds{{name="job"}} {world.now.timestamp() / 1e9}e+09'
    run(world, 1, "failed")
    assert success in metrics(world.now).decode()
    assert 'schedapp_job_last_duration_seconds{name="job"} 7.0' in metrics(world.now).decode()
    catch_up(world)
    monkeypatch.setattr("schedapp.reports.health.metrics.SAMPLE", 1)
    assert success in metrics(world.now).decode()


def test_jobs_past_the_cap_are_counted_and_can_be_chosen_by_label(world, api, monkeypatch):
    monkeypatch.setattr("schedapp.reports.health.metrics._MOST_NAMED_JOBS", 2)
    world.deploy({"jobs": [{"name": name, "shell": "true", "labels": {"tier": name}} for name in "abc"]})
    everything, chosen = (api("viewer").get(f"/api/v1/metrics{query}").text for query in ("", "?label=tier=c"))
    assert ('name="c"' in everything, "schedapp_jobs_left_out 1.0" in everything) == (False, True)
    assert ('success_timestamp_seconds{name="c"} 0.0' in chosen, "schedapp_jobs_left_out 0.0" in chosen) == (True, True)


def test_somebody_outside_the_jobs_team_gets_the_same_figures(world, api):
    world.set(current_time() - timedelta(hours=3)).schedule(cron="0 * * * *")
    run(world, 7)
    catch_up(world)
    Job.objects.update(team=Team.objects.create(name="data"))
    theirs, admins = (api(role).get("/api/v1/jobs/job/trends").json() for role in ("viewer", "admin"))
    assert (theirs, theirs["total"]["succeeded"]) == (admins, 1)
