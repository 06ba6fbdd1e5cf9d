"""Whatever happens, in whatever order: every due time and event is accounted for once, and no limit is passed."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import connection
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.backfill import cancel_backfill, start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step, waive_past
from schedapp.engine.scheduling.events import Occurrence
from schedapp.engine.scheduling.outside_events import fire_event
from schedapp.engine.scheduling.pause import end_pause, pause_triggers, resume_triggers, start_maintenance
from schedapp.engine.scheduling.tick import record_paused
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Backfill, FanOut, Handover, Run
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_instant
from tests.support.world import ADMIN, World

PERIODS = {"* * * * *": 60, "*/2 * * * *": 120}
GRAPHS = [
    [{"name": "a"}],
    [{"name": "a", "pool": "db", "retries": 1, "retry_delay": 20}],
    [{"name": "a", "depends_on_past": True}],
    [{"name": "a"}, {"name": "b", "pool": "db"}, {"name": "c", "needs": ["a", "b"], "when": "one_success"}],
    [{"name": "a", "sensor": {"every": 30, "timeout": 70}}, {"name": "b", "needs": ["a"], "when": "always"}],
    [{"name": "a", "for_each": [1, 2, 3], "max_parallel": 2, "pool": "db", "retries": 1, "retry_delay": 20}],
    [
        {"name": "a"},
        {"name": "b", "for_each": "a", "max_parallel": 2},
        {"name": "c", "for_each": "b", "when": "always"},
    ],
]
POLICIES = st.fixed_dictionaries(
    {
        "missed": st.sampled_from(["latest", "skip", "all"]),
        "overlap": st.sampled_from([None, "skip", "queue", "replace", "allow"]),
        "max_late": st.sampled_from([None, None, 90]),
    }
)
DEFINITION = {"cron": st.sampled_from(list(PERIODS)), "steps": st.sampled_from(GRAPHS), "policies": POLICIES}
FOLLOWERS = {"next": {"after": {"jobs": "job", "state": "any"}}, "both": {"after": ["job", "next"]}, "sent": {}}
TINY = timedelta(microseconds=1)
WHICH = st.integers(0, 50)


class Scheduling(RuleBasedStateMachine):
    """The model is only arithmetic: which instants were due, under whichever schedule then stood."""

    @initialize(limit=st.sampled_from([None, 1, 2]), **DEFINITION)
    def begin(self, limit, **definition):
        self.savepoint = connection.savepoint()
        self.world, self.limit = World("2026-06-01 12:00:10"), limit
        self.due, self.paused, self.backfilled = set(), set(), set()
        self.claims, self.ever_claimed, self.is_paused = [], set(), False
        self.maintenance = None
        self.deploy(**definition)
        followers = [
            {"name": name, "shell": "true", "triggers": [{"name": "t", **keys}]} for name, keys in FOLLOWERS.items()
        ]
        self.world.deploy({"jobs": followers}, "followers.yaml")
        self.backfill_of, self.counts, self.keys = {}, {}, set()
        self.ends = Counter()

    def teardown(self):
        if hasattr(self, "savepoint"):
            try:
                self.everything_ends()
            finally:
                connection.savepoint_rollback(self.savepoint)

    @rule(**DEFINITION)
    def deploy(self, cron, steps, policies):
        job = {"name": "job", "max_active_runs": self.limit, "steps": [{"shell": "true", **step} for step in steps]}
        self.world.deploy({"pools": {"db": 1}, "jobs": [job | {"triggers": [{"name": "t", "cron": cron, **policies}]}]})
        self.period = PERIODS[cron]

    @rule(seconds=st.sampled_from([1, 20, 50, 60, 60, 400]), scheduler_is_up=st.booleans())
    def pass_time(self, seconds, scheduler_is_up):
        before = to_instant(self.world.now)
        new = {instant for instant in range(before + 1, before + seconds + 1) if instant % self.period == 0}
        self.due |= new
        self.paused |= new if self.is_paused or self.maintenance else set()
        self.world.set(f"+{seconds}s")
        if scheduler_is_up:
            self.tick()

    @rule()
    def tick(self):
        self.world.tick()
        record_paused(self.world.now)

    @rule(slots=st.integers(1, 3))
    def claim(self, slots):
        for attempt in self.world.claim(slots):
            assert (attempt.id, attempt.checks) not in self.ever_claimed
            assert not self.maintenance or attempt.run.kind == "manual" or attempt.run.cancelling
            self.ever_claimed.add((attempt.id, attempt.checks))
            self.claims.append(attempt)

    @rule(which=WHICH, state=st.sampled_from(["succeeded", "succeeded", "failed", "skipped"]))
    def finish(self, which, state):
        if self.claims:
            attempt = self.claims.pop(which % len(self.claims))
            is_ours = Attempt.objects.filter(pk=attempt.id, token=attempt.token).exists()
            retry = Attempt.objects.filter(run=attempt.run.id, step=attempt.step_name, number=attempt.number + 1)
            retry = retry.filter(item=attempt.item)
            may_stand_late = state == "succeeded" and retry.filter(started_at=None, finished_at=None).exists()
            output = attempt.item or list(range(which % 4))
            assert bool(self.world.finish(attempt, state, output=output)) in {is_ours, is_ours or may_stand_late}
            assert self.world.finish(attempt, state) == []

    @rule()
    def crash(self):
        """The workers' claims are taken back, but they may still report."""
        self.pass_time(31, scheduler_is_up=False)
        recover_expired(self.world.now)

    @rule()
    def switch(self):
        (resume_triggers if self.is_paused else pause_triggers)([self.world.trigger()], ADMIN, self.world.now)
        self.is_paused = not self.is_paused

    @rule()
    def switch_maintenance(self):
        if self.maintenance:
            self.maintenance = end_pause(self.maintenance, ADMIN, self.world.now)
        else:
            self.maintenance = start_maintenance(ADMIN, self.world.now, None, start=self.world.now + TINY)
            self.world.set(self.world.now + TINY)

    @rule(
        which=WHICH,
        action=st.sampled_from(["cancel", "clear", "clear failed", "mark", "waive", "start"]),
        downstream=st.booleans(),
    )
    def operate(self, which, action, downstream):
        runs, now = self.world.runs(), self.world.now
        if not runs or action == "start":
            self.world.start()
            return
        run = runs[-1 - which % len(runs)]
        had_ended = run.finished_at is not None
        with suppress(InvalidInput):
            if action == "cancel":
                cancel_run(run, ADMIN, now)
            elif action == "mark":
                mark_step(run, "a", "succeeded", ADMIN, now)
            elif action == "waive":
                waive_past(run, ADMIN, now)
            else:
                clear_run(run, ADMIN, now, failed_only=action == "clear failed", downstream=downstream)
            is_asked = downstream and action.startswith("clear")
            if is_asked or (had_ended and action != "waive"):
                self.counts[run.pk] = is_asked

    @rule(
        minutes=st.integers(1, 8), reprocess=st.sampled_from(["none", "failed", "all"]), concurrency=st.integers(1, 2)
    )
    def backfill(self, minutes, reprocess, concurrency):
        now = self.world.now
        plan = plan_backfill(self.world.trigger(), now - timedelta(minutes=minutes), now, reprocess, now)
        self.backfilled |= {to_instant(entry.scheduled_for) for entry in plan.entries()}
        start_backfill(plan, ADMIN, now, concurrency)

    @rule()
    def cancel_backfill(self):
        if backfill := Backfill.objects.filter(finished_at=None).first():
            cancel_backfill(backfill, ADMIN, self.world.now)

    @invariant()
    def every_due_time_is_accounted_for_once(self):
        accounted = Counter()
        for run in Run.objects.exclude(kind__in=["manual", "event"]):
            first = to_instant(run.scheduled_for)
            covered = [first]
            if run.kind == "skip":
                covered = list(
                    Timing.of(**run.settings["timing"]).table.instants(first - 1, to_instant(run.interval_end))
                )
            assert len(covered) == run.count
            assert run.kind != "scheduled" or first in self.due - self.paused, "a surprise run"
            assert run.state not in ("skipped", "missed", "cancelled") or run.reason or run.started_at
            accounted.update(covered)
        assert set(accounted.values()) <= {1}
        cursor = to_instant(self.world.trigger().next_due_at)
        assert {instant for instant in self.due if instant < cursor} <= accounted.keys() <= self.due | self.backfilled

    @rule(key=st.integers(0, 4))
    def send_event(self, key):
        with write_transaction():
            fired = fire_event(self.world.trigger("sent").pk, Occurrence("a test", key=str(key)), self.world.now)
        assert fired.is_repeat == (key in self.keys)
        self.keys.add(key)

    @rule(name=st.sampled_from(list(FOLLOWERS)))
    def switch_follower(self, name):
        trigger = self.world.trigger(name)
        (pause_triggers if trigger.active else resume_triggers)([trigger], ADMIN, self.world.now)

    @invariant()
    def every_event_is_accounted_for_once(self):
        """A run's first end counts unless it is a backfill's, and a later one only if somebody asked for that."""
        for run in Run.objects.filter(job__name="job").exclude(kind="skip"):
            if run.backfill_id != self.backfill_of.get(run.pk):  # A backfill made it, or has taken it over.
                self.backfill_of[run.pk], self.counts[run.pk] = run.backfill_id, False
            has_run = run.started_at or run.state in ("succeeded", "failed")
            if run.finished_at and self.counts.get(run.pk, True):
                self.ends.update([run.pk] if has_run else [])
                self.counts[run.pk] = False
        rows = list(Handover.objects.values_list("trigger__job__name", "upstream", "upstream__job__name", "run"))
        assert Counter(upstream for name, upstream, _, run in rows if name == "next" and run) == self.ends
        made = Counter(Run.objects.filter(kind="event").values_list("job__name", flat=True))
        assert (made["next"], made["sent"]) == (self.ends.total(), len(self.keys))
        jobs_by_run = defaultdict(set)
        for name, _, job, run in rows:
            if name == "both":
                jobs_by_run[run].add(job)
        assert len(jobs_by_run.pop(None, ())) < 2, "it has all that it waits for"
        assert list(jobs_by_run.values()) == [{"job", "next"}] * made["both"]
        admitted = Run.objects.filter(kind="event", finished_at=None, held="").values_list("job", flat=True)
        assert set(Counter(admitted).values()) <= {1}

    @invariant()
    def no_item_is_lost_or_doubled(self):
        for fan_out in FanOut.objects.all():
            step = Attempt.objects.get(pk=fan_out.attempt_id)
            items = list(Attempt.objects.items_of(fan_out.run_id, fan_out.step).order_by("item"))
            places = [each.item for each in items]
            assert len(set(places)) == len(places)
            assert set(places) <= set(range(1, fan_out.total + 1))
            under_way = sum(each.finished_at is None for each in items)
            if step.finished_at is None:
                assert under_way == fan_out.under_way <= step.revision.plan.steps[step.step].max_parallel
                assert under_way or step.not_before, "nothing would carry it on"
                assert places[: fan_out.reached] == list(range(1, fan_out.reached + 1))
            else:
                assert not under_way
            if step.current and step.state in ("succeeded", "failed"):
                assert step.output == [each.output if each.state == "succeeded" else None for each in items]
                assert len(items) == fan_out.total

    @invariant()
    def limits_hold_and_no_run_is_stranded(self):
        assert Attempt.objects.filter(state="running", lane__contains="/db/").count() <= 1
        running = Attempt.objects.filter(state="running", run__job__name="job").values("run").distinct().count()
        assert self.limit is None or running <= self.limit
        with_work = set(Attempt.objects.filter(finished_at=None).values_list("run", flat=True))
        assert with_work == set(Run.objects.filter(finished_at=None, held="").values_list("pk", flat=True))

    def everything_ends(self):
        if self.maintenance:
            self.switch_maintenance()
        self.world.finish(self.claims)
        pause_triggers([self.world.trigger()], ADMIN, self.world.now)
        for _ in range(200):
            self.world.work("+2m")
            if blocked := Attempt.objects.filter(state="waiting", waits_for="past").first():
                waive_past(blocked.run, ADMIN, self.world.now)
            elif not Run.objects.filter(finished_at=None).exists():
                break
        assert not Run.objects.filter(finished_at=None).exists()
        assert not Backfill.objects.filter(finished_at=None).exists()


@pytest.mark.django_db
def test_the_promises_hold_in_any_order():
    # Shrinking a failure would outlast the test's time limit, and hide it.
    run_state_machine_as_test(
        Scheduling, settings=settings(max_examples=40, stateful_step_count=50, phases=[Phase.generate])
    )
