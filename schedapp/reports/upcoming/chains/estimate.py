"""When a trigger's next run will be done, and which step decides that."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from math import ceil
from zoneinfo import ZoneInfo

from schedapp.models import Trigger
from schedapp.models.attempt import NEVER
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.reports.upcoming.chains.chain import MOST_TRIGGERS, Chain
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.chains.runs import ExpectedRun, ExpectedStep
from schedapp.reports.upcoming.chains.simulation import Simulation
from schedapp.reports.upcoming.chains.wording import clock, obstacle, what_it_does
from schedapp.reports.upcoming.fires import coming_fires
from schedapp.timetable.instants import DAY
from schedapp.timetable.wording import counted

FEWEST_FOR_USUAL, FEWEST_FOR_SPREAD = 3, 20  # Successes of each job on the way.
_MOST_REPLAYS = 40
_MOST_TRIES = 6


@dataclass(frozen=True)
class PathStep:
    job: str
    step: str | None  # Unset if it is its job's only one.
    starts_at: datetime
    seconds: float
    decides: bool


@dataclass(frozen=True)
class Estimate:
    sentence: str
    detail: str = ""
    due_at: datetime | None = None
    starts_at: datetime | None = None
    usually_done_at: datetime | None = None
    almost_always_done_at: datetime | None = None
    deadline_at: datetime | None = None
    deciding_job: str | None = None
    deciding_step: str | None = None
    successes: int = 0
    path: list[PathStep] = field(default_factory=list)  # From the first step to the last.


def estimate(trigger: Trigger, now: datetime, zone: ZoneInfo, links: Links | None = None) -> Estimate:
    """It is about the run that is under way, or else the next. The sentences have their times in `zone`."""
    chain = Chain([trigger.job_id], links or Links(), now, _MOST_REPLAYS)
    if crowded := chain.crowded & chain.links.with_upstream([trigger.job_id]):
        return Estimate(f"There is no estimate, as {chain.jobs[min(crowded)]} has over {MOST_TRIGGERS} triggers.")
    if (found := _next_run(chain, trigger)) is None:
        return Estimate("No run is expected, so there is nothing to estimate.")
    run, since, until = found
    known = Estimate("", due_at=from_micros(run.due), deadline_at=run.deadline)
    if run.done is None:
        return replace(known, sentence="The next run is not expected to succeed.", detail=obstacle(run))

    on_the_way = [chain.jobs[key] for key in _jobs_on_the_way(chain, trigger, run)]
    newest = min(on_the_way, key=lambda job: (chain.history.successes(job.pk), job.name))
    successes = chain.history.successes(newest.pk)
    times = "once" if successes == 1 else counted(successes, "time")
    so_far = f"{newest} has succeeded {times}" if successes else f"{newest} has yet to succeed"
    known = replace(known, successes=successes)
    if successes < FEWEST_FOR_USUAL:
        detail = f"{so_far}, and an estimate needs {FEWEST_FOR_USUAL} successes."
        return replace(known, sentence="There is too little history to say when it will be done.", detail=detail)

    usual, slow = run.rounded(run.done), None
    lead = "Usually done by" if run.due > to_micros(now) else "Expected to be done by"
    sentence, decider = f"{lead} {clock(usual, run.due, zone)}", deciding_step(run)
    detail = f"It is decided by {decider}, which {what_it_does(decider, zone)}."
    if successes < FEWEST_FOR_SPREAD:
        detail += f" There is too little history to say how late it can be: {so_far}, of {FEWEST_FOR_SPREAD} needed."
    elif (end := _nineteen_in_twenty(chain, run, since, until, successes)) == NEVER:
        detail += " More than 1 run in 20 would not succeed at all."
    else:
        slow = run.rounded(max(end, run.done))
        sentence += f"; 19 {_noun(chain, run, zone)} in 20 by {clock(slow, run.due, zone)}"
    return replace(
        known,
        sentence=f"{sentence}.",
        detail=detail,
        starts_at=from_micros(run.start or run.done),
        usually_done_at=from_micros(usual),
        almost_always_done_at=from_micros(slow) if slow else None,
        deciding_job=decider.run.job.name,
        deciding_step=decider.spec.name,
        path=[
            PathStep(
                step.run.job.name,
                step.name_in_job,
                from_micros(step.start // run.precision * run.precision),
                step.took / SECOND,
                step is decider,
            )
            for step in reversed(run.critical_path())
            if step.start
        ],
    )


def _next_run(chain: Chain, trigger: Trigger) -> tuple[ExpectedRun, int, int] | None:
    """Return it with the span that it takes to find it. That grows until each schedule upstream has fired enough."""
    upstream, now = chain.links.with_upstream([trigger.job_id]), to_micros(chain.now)
    clocks = [trigger] if trigger.has_clock else [each for each in chain.triggers.values() if each.job_id in upstream]
    firsts = sorted(
        to_micros(fire.due) for each in clocks if (fire := next(coming_fires(each, chain.now, chain.pauses), None))
    )
    spans = [now, *firsts[: _MOST_TRIES - 1], *firsts[-1:], *(last + 35 * DAY * SECOND for last in firsts[-1:])]
    for since, until in dict.fromkeys((min([until, *firsts[-1:]]), until) for until in spans):
        if run := _first_of(Simulation(chain, since, until), trigger.pk):
            # Fires that come while it is under way may compete with it, or be what it waits for.
            until = max(until, run.end or run.due + DAY * SECOND)
            return _first_of(Simulation(chain, since, until), trigger.pk) or run, since, until
    return None


def _first_of(played: Simulation, trigger_id: int, due: int | None = None) -> ExpectedRun | None:
    own = (run for run in played.runs if run.trigger and run.trigger.pk == trigger_id and due in (None, run.due))
    return next((run for run in own if run.is_automatic), None)


def _jobs_on_the_way(chain: Chain, trigger: Trigger, run: ExpectedRun) -> set[int]:
    awaited = (chain.job_ids.get(step.wait_for.job) for step in run.plan.steps.values() if step.wait_for)
    return chain.links.with_upstream([*chain.followed[trigger.pk], *filter(None, awaited)]) | {trigger.job_id}


def _nineteen_in_twenty(chain: Chain, run: ExpectedRun, since: int, until: int, replays: int) -> int:
    """Play the chain again with the times of each past success. Steps that are slow together thus stay together."""
    key = run.trigger.pk if run.trigger else 0
    again = (_first_of(Simulation(chain, since, until, replay), key, run.due) for replay in range(replays))
    ends = sorted((each and each.done) or NEVER for each in again)
    return ends[ceil((replays + 1) * 19 / 20) - 1]  # The next run is as likely to fall in any gap between these.


def deciding_step(run: ExpectedRun) -> ExpectedStep:
    """Return the step that takes the most of the run's critical path. Nothing before a wait for a set time counts."""
    path = run.critical_path()
    timed = (step for step in path if step.hold in ("window", "maintenance"))
    return next(timed, None) or max(path, key=lambda step: step.took + step.waited)


def _noun(chain: Chain, run: ExpectedRun, zone: ZoneInfo) -> str:
    first, due = run.critical_path()[-1].run.trigger, run.due // SECOND
    is_daily = first is not None and first.timing().table.count(due, due + DAY // 2) <= 1
    hour = from_micros(run.due).astimezone(first.timing().table.zone if first else zone).hour
    return "nights" if is_daily and not 6 < hour < 18 else "runs"
