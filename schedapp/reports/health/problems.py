"""What needs attention, each thing with its cause and somewhere to go about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest
from typing import Literal
from urllib.parse import quote

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from schedapp.models import Job, Pause, Run, Trigger, sql
from schedapp.models.fields import from_micros
from schedapp.models.stored_settings import broken_files
from schedapp.reports.catalog.trigger_search import unfired_triggers
from schedapp.reports.health.stalls.late import late_runs
from schedapp.reports.health.stalls.long import long_runs
from schedapp.reports.health.stalls.out_of_touch import runs_out_of_touch
from schedapp.reports.health.stalls.stall import Stall, rules_with_limits
from schedapp.reports.health.waiting import Waits
from schedapp.reports.upcoming.clock_changes import coming_changes
from schedapp.reports.upcoming.pauses import standing
from schedapp.spec.alerts import SKIPS_IN_A_ROW

Kind = Literal[
    "failing",
    "out_of_touch",
    "flagged",
    "late",
    "long",
    "missed",
    "skipping",
    "broken_file",
    "suspended",
    "maintenance",
    "clock_change",
]
_NOTICE_DAYS = 14
_STALLED = {"out_of_touch": "is out of touch", "late": "is late", "long": "is running too long"}
# Of triggers with a `max_late`, the last run that is no longer waiting to start, if that limit ended it.
_EXPIRED = """SELECT last FROM (
    SELECT (
        SELECT CASE WHEN state = 'missed' AND kind = 'scheduled' THEN id END FROM schedapp_run
        WHERE trigger_id = t.id AND on_schedule AND state <> 'queued' ORDER BY scheduled_for DESC LIMIT 1
    ) AS last FROM schedapp_trigger t WHERE t.max_late IS NOT NULL AND t.active
) runs WHERE last IS NOT NULL"""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    title: str
    cause: str
    at: datetime | None  # When it happened, began or will happen.
    action: str
    path: str  # The page for that action.


@dataclass
class Counts:
    triggers: int = 0
    failing: int = 0
    failed_by_hand: int = 0  # Jobs whose last run, a manual one, failed, and that have no failing trigger.
    late: int = 0
    long: int = 0
    out_of_touch: int = 0
    paused: int = 0
    running: int = 0
    queued: int = 0
    problems: int = 0


@dataclass
class Overview:
    counts: Counts = field(default_factory=Counts)
    problems: list[Problem] = field(default_factory=list)


def overview(now: datetime, most: int) -> Overview:
    """Up to `most` problems, worst kind first. Each kind gets a place before any gets a second."""
    triggers = Trigger.objects.live().select_related("job").order_by("job__name", "name")
    flagged, skipping = triggers.exclude(problem=""), triggers.filter(skips_in_a_row__gte=SKIPS_IN_A_ROW, active=True)
    by_hand = Job.objects.live().filter(~Exists(Trigger.objects.filter(job=OuterRef("pk"), failing=True)), failing=True)
    waits, rules = Waits(now), rules_with_limits()
    late, long = late_runs(waits.fleet, rules), long_runs(now, rules)
    silent = [(stall, 0.0) for stall in runs_out_of_touch(now)]
    unfired = sorted(unfired_triggers(now) - {delay.trigger_id for delay, _ in late})
    expired = [key for (key,) in sql.query(_EXPIRED)]
    [(total, failing, paused, flagged_count, skipping_count)] = sql.query(
        """SELECT count(*), count(*) FILTER (WHERE failing), count(*) FILTER (WHERE NOT active),
            count(*) FILTER (WHERE problem <> ''), count(*) FILTER (WHERE active AND skips_in_a_row >= ?)
        FROM schedapp_trigger WHERE deleted_at IS NULL""",
        SKIPS_IN_A_ROW,
    )
    states = dict(sql.query("SELECT state, count(*) FROM schedapp_run WHERE finished_at IS NULL GROUP BY state"))
    counts = Counts(
        triggers=total,
        failing=failing,
        failed_by_hand=by_hand.count(),
        late=len(late) + len(unfired),
        long=len(long),
        out_of_touch=len(silent),
        paused=paused,
        running=states.get("running", 0),
        queued=states.get("queued", 0),
    )
    listed = [_broken_files(), _suspended(), _maintenance(now), _clock_changes(now)]
    counts.problems = failing + counts.failed_by_hand + flagged_count + counts.late + skipping_count
    counts.problems += sum(map(len, [long, silent, expired, *listed]))
    stalled = _stalled({"out_of_touch": silent[:most], "late": late[:most], "long": long[:most]}, waits)
    kinds = [
        (_failing(triggers.filter(failing=True), most) if failing else [])
        + _failed_by_hand(by_hand, most if counts.failed_by_hand else 0),
        stalled["out_of_touch"],
        [_flagged(trigger) for trigger in flagged[: most if flagged_count else 0]],
        stalled["late"] + [_unfired(trigger, waits) for trigger in triggers.filter(pk__in=unfired[:most])],
        stalled["long"],
        _missed(sorted(expired)[:most]),
        _skipping(skipping, most if skipping_count else 0),
        *listed,
    ]
    in_turns = [(rank, problem) for turn in zip_longest(*kinds) for rank, problem in enumerate(turn) if problem]
    return Overview(counts, [problem for _, problem in sorted(in_turns[:most], key=lambda pair: pair[0])])


def _failure(name: str, run: Run | None, fallback: str) -> Problem:
    if run is None:
        return Problem("failing", f"{name} is failing", "The failed run is no longer kept.", None, "Open", fallback)
    return Problem("failing", f"{name} is failing", run.reason, run.finished_at, "Open the run", f"/runs/{run.pk}/")


def _last_failure(column: str, **owner: OuterRef) -> Subquery:
    return Subquery(Run.objects.filter(state="failed", **owner).order_by("-finished_at").values(column)[:1])


def _failing(triggers: QuerySet[Trigger], most: int) -> list[Problem]:
    owner = {"job": OuterRef("job"), "trigger": OuterRef("pk")}
    latest_first = triggers.order_by(_last_failure("finished_at", **owner).desc(nulls_last=True), "pk")
    found = list(latest_first.annotate(run=_last_failure("pk", **owner))[:most])
    runs = Run.objects.in_bulk([trigger.run for trigger in found])
    return [_failure(str(trigger), runs.get(trigger.run), f"/triggers/{trigger.pk}/") for trigger in found]


def _failed_by_hand(jobs: QuerySet[Job], most: int) -> list[Problem]:
    found = list(jobs.annotate(run=_last_failure("pk", job=OuterRef("pk"))).order_by("pk")[:most])
    runs = Run.objects.in_bulk([job.run for job in found])
    return [_failure(job.name, runs.get(job.run), f"/jobs/{quote(job.name)}/") for job in found]


def _flagged(trigger: Trigger) -> Problem:
    return Problem("flagged", f"{trigger} is flagged", trigger.problem, None, "Open the trigger", _page(trigger))


def _stalled(stalls: dict[Kind, Sequence[tuple[Stall, float]]], waits: Waits) -> dict[Kind, list[Problem]]:
    runs = _runs([stall.run_id for found in stalls.values() for stall, _ in found])
    reasons = waits.reasons(list(runs.values()))
    problems: dict[Kind, list[Problem]] = {kind: [] for kind in stalls}
    for kind, found in stalls.items():
        for stall, seconds in found:
            if run := runs.get(stall.run_id):
                cause = f"{stall.describe(seconds, waits.now)} {reasons[run.pk]}".strip()
                problems[kind].append(_about_run(kind, run, _STALLED[kind], cause, from_micros(stall.since)))
    return problems


def _missed(run_ids: list[int]) -> list[Problem]:
    return [_about_run("missed", run, "missed a run", run.reason, run.finished_at) for run in _runs(run_ids).values()]


def _runs(run_ids: list[int]) -> dict[int, Run]:
    return Run.objects.select_related("job", "trigger").in_bulk(run_ids)


def _about_run(kind: Kind, run: Run, headline: str, cause: str, at: datetime | None) -> Problem:
    return Problem(kind, f"{run.owner_name} {headline}", cause, at, "Open the run", f"/runs/{run.pk}/")


def _unfired(trigger: Trigger, waits: Waits) -> Problem:
    cause, action = "No scheduler is running.", ("See status", "/status/")
    if waits.fleet.is_ticking and trigger.missed == "all":
        cause, action = "It is catching up on earlier due times, one at a time.", ("Open the trigger", _page(trigger))
    elif waits.fleet.is_ticking:
        cause = "The scheduler has not reached it yet."
    return Problem("late", f"{trigger} is late", cause, trigger.next_fire_at, *action)


def _skipping(triggers: QuerySet[Trigger], most: int) -> list[Problem]:
    latest = Run.objects.filter(trigger=OuterRef("pk"), kind="skip").order_by("-scheduled_for").values("pk")[:1]
    found = list(triggers.annotate(skip=Subquery(latest))[:most])
    skips, problems = Run.objects.in_bulk([trigger.skip for trigger in found]), []
    for trigger in found:
        skip = skips.get(trigger.skip)
        cause, at = (skip.reason, skip.interval_end) if skip else ("Its last run was still unfinished.", None)
        blocker = skip and skip.other_run_id
        action = ("Open that run", f"/runs/{blocker}/") if blocker else ("Open the trigger", _page(trigger))
        title = f"{trigger} skipped {trigger.skips_in_a_row:,} fires in a row"
        if trigger.overlap == "replace":
            title = f"{trigger} replaced {trigger.skips_in_a_row:,} runs in a row"
            cause, at, action = (
                "Each was still unfinished at the next fire.",
                None,
                ("Open the trigger", _page(trigger)),
            )
        problems.append(Problem("skipping", title, cause, at, *action))
    return problems


def _broken_files() -> list[Problem]:
    return [
        Problem(
            "broken_file",
            f"{path} does not deploy",
            f"{reasons[0].rstrip('.')}. Its last good version keeps running; save a fix to deploy it.",
            *(None, "See its jobs", "/jobs/"),
        )
        for path, reasons in broken_files().items()
    ]


def _suspended() -> list[Problem]:
    pauses = Pause.objects.filter(cause="suspended", end=None).select_related("job", "trigger__job")
    problems = []
    for pause in pauses.order_by("job__name", "trigger_id"):
        action = ("Open the trigger", f"/triggers/{pause.trigger_id}/")
        action = ("Open the job", f"/jobs/{quote(pause.job.name)}/") if pause.job else action
        title = f"{pause.job or pause.trigger} is suspended"
        problems.append(Problem("suspended", title, pause.reason, pause.start, *action))
    return problems


def _maintenance(now: datetime) -> list[Problem]:
    pauses = standing("maintenance", now).filter(trigger=None, start__lte=now)
    return [
        Problem(
            "maintenance",
            f"Triggers labelled {pause.label} are paused" if pause.label else "Every trigger is paused",
            *(pause.reason, pause.start, "Manage the pause", "/maintenance/"),
        )
        for pause in pauses
    ]


def _clock_changes(now: datetime) -> list[Problem]:
    return [
        Problem(
            "clock_change", "A clock change is near", change.summary, change.at, "See the effects", "/clock-changes/"
        )
        for change in coming_changes(now, _NOTICE_DAYS, paused_too=False)
        if change.affected
    ]


def _page(trigger: Trigger) -> str:
    return f"/triggers/{trigger.pk}/"
