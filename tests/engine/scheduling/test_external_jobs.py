"""What an external job's reports, and its silences, make of its due times."""

from random import Random

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.definitions import edit
from schedapp.engine.external.silence import note_outage, note_web_outage
from schedapp.engine.external.web_servers import note_web_server
from schedapp.engine.heartbeats import beat, new_process
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.engine.storage import restore_guard
from schedapp.models import Alert, LogChunk
from schedapp.reports.health.problems import overview
from schedapp.reports.history.why import explain
from schedapp.services.scheduler import Scheduler
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import InvalidInput
from tests.support.external import Reporter
from tests.support.world import ADMIN, utc

HOURLY, NIGHTLY = "0 * * * *", "0 2 * * *"


@pytest.fixture(autouse=True)
def channel(shown_world):
    spec = ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True})
    set_channel(spec, ADMIN, shown_world.now)


def outcomes(world, job="job"):
    return [f"{run.scheduled_for:%H:%M} {run.outcome}{f' x{run.count}' * (run.count > 1)}" for run in world.runs(job)]


def told(world):
    detect(world.now)
    return [f"{alert.title}: {alert.body}" for alert in Alert.objects.order_by("id")]


def problems(world):
    return [f"{each.title}: {each.cause}" for each in overview(world.now, 100).problems]


def why(world, at):
    return explain(world.trigger(), at, world.now).sentence


def log_of(run):
    return b"".join(bytes(each.data) for each in LogChunk.objects.filter(attempt__run=run).order_by("position"))


def test_a_start_a_log_and_an_end_are_one_ordinary_run(world):
    report = Reporter(world, cron=HOURLY)
    world.tick("2026-06-01 13:00")
    assert "is missed unless it reports by" in world.reason()
    assert world.claim() == []
    report("+2s", "/start")
    assert outcomes(world) == ["13:00 running"]
    report("+1m", "/log", "halfway")
    report("+30m", "/3", "disk full\n")  # Far past the grace, which limits only the first report.
    [run] = world.runs()
    assert (run.state, run.worked, run.attempts.get().exit_code) == ("failed", 1860 * 10**6, 3)
    assert log_of(run) == b"halfway\ndisk full\n"
    [alert] = told(world)
    assert alert.startswith("job/t failed: It reported exit status 3.")
    assert alert.endswith("halfway\ndisk full")
    report("2026-06-01 14:00:05")
    assert told(world)[1].startswith("job/t recovered")
    assert (world.runs()[1].worked, problems(world)) == (None, [])
    assert why(world, "14:00") == "The 14:00 UTC run did start and succeeded."


def test_silence_is_missed_after_the_grace_and_a_late_report_mends_it(world):
    report = Reporter(world, {"external": {"grace": "15m"}}, cron=NIGHTLY)
    world.tick("2026-06-02 02:00")
    world.tick("2026-06-02 02:14:59")
    assert (told(world), problems(world)) == ([], [])
    world.tick("+1s")
    assert problems(world) == ["job/t missed a run: No report came within its grace of 15m."]
    assert told(world)[0].startswith(problems(world)[0])
    assert why(world, "02:00") == "The 02:00 UTC run was missed: no report came within its grace of 15m."
    report("+1h")
    assert (outcomes(world), problems(world), len(told(world))) == (["02:00 succeeded"], [], 1)


def test_nothing_is_expected_before_the_first_report(world):
    report = Reporter(world, connected=False, cron=HOURLY, deadline="5m")
    for hour in (13, 14, 15):
        world.tick(f"2026-06-01 {hour}:00")
        world.tick("+11m")
    assert (outcomes(world), told(world), problems(world)) == (["13:00 not_connected x3"], [], [])
    assert explain(world.trigger(), "13:00", world.now).code == "not_connected"
    report()
    assert outcomes(world) == ["13:00 not_connected x2", "15:00 succeeded"]


def test_time_when_schedapp_was_down_is_unknown(world):
    report = Reporter(world, cron=HOURLY, deadline="20m")
    world.tick("2026-06-01 13:00")
    Scheduler().turn(world.set("2026-06-01 16:00:30").now)
    world.tick("+25m")
    assert outcomes(world) == ["13:00 unknown", "14:00 unknown x2", "16:00 unknown"]
    assert (told(world), problems(world)) == ([], [])
    assert {explain(world.trigger(), at, world.now).code for at in ("13:00", "14:00")} == {"unknown"}
    report()
    world.tick("2026-06-01 17:00")
    world.tick("+10m")
    assert outcomes(world)[-2:] == ["16:00 succeeded", "17:00 missed"]


def test_a_report_that_was_awaited_in_a_restored_backup_is_unknown(world):
    Reporter(world, cron=HOURLY)("2026-06-01 13:00", "/start")
    restore_guard._hold(world.set("+1d").now)
    assert (outcomes(world), told(world)) == (["13:00 unknown"], [])


def test_a_second_scheduler_that_starts_is_no_outage(world):
    Reporter(world, cron=HOURLY)
    world.tick("2026-06-01 13:00")
    other = new_process("scheduler")
    other.host = "elsewhere"
    beat(other, world.now)
    note_outage("new", world.now)
    world.tick("+10m")
    assert outcomes(world) == ["13:00 missed"]


@pytest.mark.parametrize(
    ("beats", "outcome"),
    [
        (["a", "a", "a", "a", "a"], "missed"),
        (["a", "ab", "a", "a", "ac"], "missed"),
        (["a", "", "", "", ""], "unknown"),
        (["a", "", "", "a", "a"], "unknown"),
        (["a", "b", "b", "b", "b"], "unknown"),
    ],
    ids=["up", "one stays up", "down", "stalled", "restarted"],
)
def test_time_when_only_the_web_server_was_down_is_unknown(world, beats, outcome):
    Reporter(world, cron=HOURLY)
    started_at = world.set("2026-06-01 12:59:54").now
    for names in beats:
        for name in names:
            note_web_server(name, started_at, world.now)
        note_web_outage(world.now)
        world.tick("+6s")
    world.tick("+10m")
    assert (outcomes(world), len(told(world))) == ([f"13:00 {outcome}"], int(outcome == "missed"))


def test_a_web_server_that_sends_no_heartbeat_is_not_taken_to_be_down(world):
    report = Reporter(world, cron=HOURLY)
    note_web_server("stopped", world.now, world.now)
    report("2026-06-01 13:00")
    world.tick("2026-06-01 14:00")
    note_web_outage(world.now)
    world.tick("+10m")
    assert outcomes(world) == ["13:00 succeeded", "14:00 missed"]


def test_reports_are_recorded_while_no_scheduler_runs(world):
    report = Reporter(world, cron=HOURLY)
    world.set("2026-06-01 14:03")
    report.send()
    assert outcomes(world) == ["13:00 unknown", "14:00 succeeded"]


@pytest.mark.parametrize("early", ["2026-06-02 01:59", "2026-06-01 22:00"])
def test_an_early_report_is_no_alarm(world, early):
    report = Reporter(world, cron=NIGHTLY, deadline="1h")
    report(early)
    Scheduler().turn(world.now)
    world.tick("2026-06-02 02:00")
    world.tick("+2h")
    assert (outcomes(world), told(world), problems(world)) == (["02:00 succeeded"], [], [])


def test_a_run_by_hand_gives_way_to_the_real_one(world):
    report = Reporter(world, cron=NIGHTLY)
    report("2026-06-01 20:00")
    report("2026-06-02 02:00:01", "/fail")
    report("2026-06-02 09:00")
    assert outcomes(world) == ["20:00 succeeded", "02:00 failed", "09:00 succeeded"]
    assert [run.kind for run in world.runs()] == ["event", "scheduled", "event"]
    assert not world.trigger().failing
    assert "It came from a report from elsewhere." in why(world, "09:00")


def test_a_report_days_from_any_due_time_hides_no_miss(world):
    Reporter(world, cron="0 2 * * 4")("2026-06-02 09:00")
    world.tick("2026-06-04 02:00")
    world.tick("+10m")
    assert outcomes(world) == ["09:00 succeeded", "02:00 missed"]


@pytest.mark.parametrize(
    ("job", "trigger"), [({"external": {"grace": "50m"}}, {}), ({}, {"jitter": "45m"})], ids=["grace", "jitter"]
)
def test_a_report_that_is_still_awaited_is_not_taken_for_the_next(world, job, trigger):
    report = Reporter(world, job, cron=HOURLY, **trigger)
    assert world.tick() == utc("2026-06-01 13:00")
    world.tick("2026-06-01 13:00")
    report("+44m")
    assert outcomes(world) == ["13:00 succeeded"]


def test_only_the_due_times_that_sent_nothing_are_missed(world):
    report, draw, expected = Reporter(world, cron="*/5 * * * *"), Random(1), []
    for minute in range(5, 125, 5):
        due, offset = utc(f"2026-06-01 {12 + minute // 60}:{minute % 60:02}"), draw.choice([None, -20, 0, 100])
        expected.append(f"{due:%H:%M} {'missed' if offset is None else 'succeeded'}")
        if offset and offset < 0:
            report(due.fromtimestamp(due.timestamp() + offset, due.tzinfo))
        world.tick(due)
        if offset is not None and offset >= 0:
            report(f"+{offset}s")
    pause_triggers([world.trigger()], ADMIN, world.now)
    resume_triggers([world.trigger()], ADMIN, world.now)
    world.tick("+10m")
    assert outcomes(world)[: len(expected)] == expected


def test_every_counts_from_the_last_report(world):
    report = Reporter(world, connected=False, every="1h")
    report("2026-06-01 12:20")
    assert world.tick() == utc("2026-06-01 13:20")
    world.tick("2026-06-01 13:20")
    report("+7m")
    report("2026-06-01 14:00")
    assert world.tick() == utc("2026-06-01 15:00")
    world.tick("2026-06-01 15:00")
    world.tick("+10m")
    assert outcomes(world) == ["12:20 succeeded", "13:20 succeeded", "14:00 succeeded", "15:00 missed"]
    assert explain(world.trigger(), "13:00", world.now).code == "not_due"
    report("+45m")
    assert (outcomes(world)[-1], world.tick()) == ("15:00 succeeded", utc("2026-06-01 16:55"))


def test_every_counts_from_a_report_for_another_trigger_too(world):
    report, triggers = Reporter(world), [{"name": "t", "every": "1h"}, {"name": "fixed", "cron": "40 12 * * *"}]
    world.deploy({"jobs": [{"name": "job", "external": True, "triggers": triggers}]}, source="jobs.yaml")
    report("2026-06-01 12:40")
    assert world.tick() == utc("2026-06-01 13:40")
    report("2026-06-01 13:40")
    assert (outcomes(world), told(world)) == (["12:40 succeeded", "13:40 succeeded"], [])


def test_an_interval_that_ends_and_a_trigger_that_goes_raise_no_alarm(world):
    report = Reporter(world, every="1h", end="2026-06-01 13:30")
    report("2026-06-01 13:00")
    report("2026-06-01 14:00")
    Reporter(world, cron=HOURLY)
    world.tick("2026-06-01 15:00")
    Reporter(world)
    world.tick("+10m")
    assert told(world) == []


def test_one_report_answers_every_interval_within_the_grace(world):
    report = Reporter(world, every="1m")
    for _ in range(3):
        world.tick("+1m")
    report("+5s")
    assert outcomes(world) == ["12:01 skipped", "12:02 skipped", "12:03 succeeded"]


@pytest.mark.parametrize("trigger", [{"cron": HOURLY}, {"every": "1h"}, {}], ids=["cron", "every", "none"])
@pytest.mark.parametrize("signals", [[""], ["/start", "/0"], ["/start?rid=a", "/fail?rid=a"]], ids=str)
def test_a_repeat_changes_nothing(world, trigger, signals):
    report = Reporter(world, **trigger)
    world.tick("2026-06-01 13:00")
    for signal in signals:
        report("+1s", signal, "text")
        report("+11s", signal, "text")
    [run] = world.runs()
    assert (bool(run.finished_at), log_of(run)) == (True, b"text\n" * len(signals))


def test_a_rid_pairs_runs_that_overlap_and_may_be_used_again(world):
    report = Reporter(world, cron="* * * * *")
    for signal in ("/start?rid=a", "/start?rid=b", "/1?rid=a", "?rid=b", "/start?rid=a"):
        report("+1m", signal)
    assert outcomes(world)[:2] + outcomes(world)[-1:] == ["12:01 failed", "12:02 succeeded", "12:05 running"]


def test_a_start_that_never_ends_fails_at_its_timeout(world):
    report = Reporter(world, {"timeout": "90m"}, cron=HOURLY)
    report("2026-06-01 13:00", "/start")
    report("2026-06-01 14:00", "/start")
    report("+1m")
    assert outcomes(world) == ["13:00 running", "14:00 succeeded"]
    world.tick("2026-06-01 14:30")
    assert world.reason(world.runs()[0]) == "It reported its start, and then no end within 1h30m."
    assert (world.runs()[0].worked, told(world)[0][:12]) == (None, "job/t failed")


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_an_end_that_comes_after_all_stands(world, ending):
    report = Reporter(world, {"timeout": "1h"}, cron=NIGHTLY)
    report("2026-06-02 02:00", "/start")
    if ending == "cancel":
        cancel_run(world.runs()[0], ADMIN, world.now)
    report("+13h")
    [run] = world.runs()
    assert (run.state, run.duration.total_seconds(), world.trigger().failing) == ("succeeded", 13 * 3600, False)


def test_followers_and_waiting_steps_start_once_on_its_success(world):
    report = Reporter(world, cron=NIGHTLY)
    follower = {"name": "next", "shell": "x", "triggers": [{"name": "t", "after": "job"}]}
    waiter = {"name": "waits", "wait_for": "job", "triggers": [{"name": "t", "cron": NIGHTLY}]}
    world.deploy({"jobs": [follower, waiter]}, source="others.yaml")
    world.tick("2026-06-02 02:00")
    world.tick("+10m")
    assert (outcomes(world, "next"), outcomes(world, "waits")) == ([], ["02:00 queued"])
    report("+5m")
    report("+5s")
    assert (outcomes(world, "next"), outcomes(world, "waits")) == (["02:00 queued"], ["02:00 succeeded"])


def test_a_deadline_applies_to_a_run_that_reports_late(world):
    Reporter(world, cron=NIGHTLY, deadline="02:30")("2026-06-02 02:00", "/start")
    world.tick("+30m")
    assert told(world)[0].startswith("job/t missed its deadline: The run is still going. It is running elsewhere")


def test_a_pause_expects_nothing_but_still_records(world):
    report = Reporter(world, cron=HOURLY)
    world.tick("2026-06-01 13:00")
    pause_triggers([world.trigger()], ADMIN, world.set("+1m").now)
    report("2026-06-01 15:01")
    resume_triggers([world.trigger()], ADMIN, world.now)
    assert (outcomes(world), told(world)) == (["13:00 skipped", "14:00 skipped", "15:00 succeeded"], [])


def test_it_cannot_be_started_from_here_but_can_be_marked(world):
    Reporter(world, cron=HOURLY)("2026-06-01 13:00", "/fail")
    [run] = world.runs()
    for start in (
        world.start,
        lambda: clear_run(run, ADMIN, world.now),
        lambda: plan_backfill(world.trigger(), "2026-05-01", "2026-05-02", "none", world.now),
    ):
        with pytest.raises(InvalidInput, match="job runs elsewhere"):
            start()
    mark_step(run, "main", "succeeded", ADMIN, world.now)
    assert (outcomes(world), world.trigger().failing) == (["13:00 succeeded"], False)


def test_it_moves_here_with_its_history_and_back(world):
    report = Reporter(world, cron=HOURLY)
    report("2026-06-01 13:00")
    world.tick("2026-06-01 14:00")
    world.schedule(cron=HOURLY)
    world.work("2026-06-01 15:00")
    assert (outcomes(world), told(world)) == (["13:00 succeeded", "14:00 skipped", "15:00 succeeded"], [])
    world.set("+1s")
    assert report.send().status_code == 409
    assert problems(world)[0].startswith("job still runs elsewhere")
    world.work("2026-06-01 16:00")
    assert problems(world) == []
    edit.revert_job(world.job(), 1, ADMIN, world.now)
    report("2026-06-01 17:00:01")
    assert (outcomes(world)[-1], world.claim()) == ("17:00 succeeded", [])


def test_a_due_time_that_reported_early_is_not_run_again_after_the_move(world):
    Reporter(world, cron=HOURLY)("2026-06-01 12:59")
    world.schedule(cron=HOURLY)
    assert (world.work("2026-06-01 13:00"), len(world.work("2026-06-01 14:00"))) == ([], 1)


@pytest.mark.parametrize("keep_triggers", [True, False])
def test_jitter_is_drawn_only_while_the_job_runs_here(world, keep_triggers):
    drawn, triggers = world.schedule(cron=NIGHTLY, jitter="1000d").jitter, world.job().written()["triggers"]
    for action, jitter in (({"external": True}, 0), ({"shell": "x"}, drawn)):
        job = {"name": "job", **action} | ({} if keep_triggers else {"triggers": triggers})
        edit.save_job(job, ADMIN, world.now, job=world.job(), keep_triggers=keep_triggers)
        assert world.trigger().jitter == jitter


def test_keys_that_would_do_nothing_are_refused_but_defaults_pass_it_by(world):
    trigger = {"name": "t", "cron": HOURLY}
    for job, words in [
        ({"shell": "x"}, "has no shell"),
        ({"steps": [{"name": "a", "shell": "x"}]}, "has no steps"),
        ({"external": False, "steps": [{"name": "a", "external": True}]}, "only a whole job"),
        ({"external": "10m"}, "grace: 10m"),
        ({"external": {"grase": "1m"}}, "did you mean"),
        ({"retries": 2}, "retries: this has no effect"),
        ({"triggers": [trigger | {"overlap": "allow"}]}, "overlap: this has no effect"),
        ({"triggers": [{"name": "t", "webhook": True}]}, "webhook: this has no effect"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            world.deploy({"jobs": [{"name": "job", "external": True} | job]})
    world.schedule(cron=HOURLY, overlap="allow")
    with pytest.raises(InvalidInput, match="job/t has overlap"):
        edit.save_job({"name": "job", "external": True}, ADMIN, world.now, job=world.job(), keep_triggers=True)
    defaults = {"retries": 2, "overlap": "queue", "timezone": "Asia/Tokyo"}
    world.deploy({"defaults": defaults, "jobs": [{"name": "job", "external": "yes", "triggers": [trigger]}]})
    assert world.job().written() == {
        "name": "job",
        "external": True,
        "triggers": [trigger | {"timezone": "Asia/Tokyo"}],
    }
    world.deploy({"jobs": [{"name": "job", "shell": "x"}]})
    with pytest.raises(InvalidInput, match="ran elsewhere"):
        edit.save_trigger(world.job(), trigger | {"revision": 2}, ADMIN, world.now)
