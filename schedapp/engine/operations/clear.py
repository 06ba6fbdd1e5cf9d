"""An operator's corrections to a run: run steps again, mark one, or waive its wait. Earlier attempts stay."""

from collections.abc import Set
from datetime import datetime

from django.db.models import Max, QuerySet

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.admission import admit_held_runs, has_active_slot
from schedapp.engine.execution.enqueue import NewAttempt, change_states, enqueue
from schedapp.engine.execution.next_steps import ready_steps
from schedapp.engine.execution.preconditions import check_preconditions, finished_as
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.operations.approve import require_approvers_role
from schedapp.engine.operations.run_settings import follow_trigger
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, JobRevision, Run
from schedapp.models.attempt import FAILURES
from schedapp.models.bulk import refresh
from schedapp.models.compiled import compiled
from schedapp.models.enums import AttemptState, Downstream, HeldBy, RunKind, RunState, WaitsFor
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.attempts import load_attempts, load_matching, step_outputs
from schedapp.models.queries.runs import load_runs
from schedapp.models.rows import AttemptRow, RunRow
from schedapp.models.work import MARKED
from schedapp.spec.problems import InvalidInput, did_you_mean

_UNSUCCESSFUL = FAILURES | {AttemptState.CANCELLED}


def clear_run(
    run: Run,
    actor: Actor,
    now: datetime,
    *,
    failed_only: bool = False,
    step: str | None = None,
    downstream: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Run again every step, the failed ones, or one; and whatever follows them. Return their names.

    They run at the revision that the trigger resolves to now, which `run.revision` is afterwards. Steps that are
    new in that revision run too, which includes any that were renamed. If the run had ended, its new end counts for
    `after` triggers only with `downstream`.
    """
    actor.require_over(Role.OPERATOR, run)
    with write_transaction():
        _refresh_changeable(run)
        run.job.require_steps()
        before = run.revision
        if len(run.revision.plan.steps) == 1:  # Finishing trusts such a run not to change while it runs.
            _unfinished_attempts(run, set(run.revision.plan.steps))
        follow_trigger(run)
        plan = run.revision.plan
        names, resumed = set(plan.steps), set()
        if step is not None:
            names = {_known_step(step, run.revision)}
        elif failed_only:
            failed = _failed_steps(run)
            names &= before.plan.downstream(failed)
            resumed = failed & names
        names = plan.downstream(names) | (plan.steps.keys() - before.plan.steps.keys())
        if not names:
            raise InvalidInput(f"The steps that failed are not in {run.revision}; clear the whole run instead.")
        # A fan-out keeps the items that succeeded, unless something that it needs runs again.
        steps = [plan.steps[name] for name in resumed]
        resumed = {each.name for each in steps if each.is_fan_out and names.isdisjoint(each.needs)}
        cleared = [name for name in plan.steps if name in names]
        if dry_run:
            _unfinished_attempts(run, names)
            run.refresh_from_db()
            return cleared
        run_again(run, names, to_micros(now), downstream=downstream, resumed=resumed)
        after = {"revision": run.revision.number, "steps": cleared} | ({"downstream": True} if downstream else {})
        audit.record(actor, now, "run.cleared", run, {"revision": before.number}, after)
    refresh(run)
    return cleared


def mark_step(run: Run, step: str, state: str, actor: Actor, now: datetime) -> None:
    """Declare that a step succeeded or failed. Steps that its earlier result kept from running are judged again."""
    actor.require_over(Role.OPERATOR, run)
    if state not in (AttemptState.SUCCEEDED, AttemptState.FAILED):
        raise InvalidInput("use succeeded or failed", "state")
    micros = to_micros(now)
    with write_transaction():
        _refresh_changeable(run)
        if run.held or not run.attempts.filter(current=True).exists():
            raise InvalidInput(f"Run {run.pk} never began, so it has no step to mark; clear or cancel it instead.")
        was_over = run.finished_at is not None
        following = run.revision.plan.downstream({_known_step(step, run.revision)})
        require_approvers_role(run, step, actor)
        never_ran = run.attempts.of_steps().filter(
            current=True, started_at=None, state__in=[AttemptState.UPSTREAM_FAILED, AttemptState.SKIPPED]
        )
        output, sealed_output = None, None
        if is_fan_out := run.revision.plan.steps[step].is_fan_out:  # The mark keeps what its items gave.
            output, sealed_output = step_outputs(run.pk, [step])[step]
        names = {step} | (following & set(never_ran.values_list("step", flat=True)))
        _reopen(run, names, micros, keep_items={step} if is_fan_out else set())
        [row] = load_runs([run.pk])
        number = (run.attempts.of_steps().filter(step=step).aggregate(last=Max("number"))["last"] or 0) + 1
        marked = finished_as(state, f"{MARKED}{state} by {actor.name}.", micros)
        marked = marked._replace(output=output, sealed_output=sealed_output)
        ended = enqueue([NewAttempt(row, row.plan.steps[step], micros, number=number, transition=marked)], micros)
        ready = ready_steps(row, row.plan.steps, micros)
        if was_over and any(new.transition is None for new in ready):
            row.started_at = None
            Run.objects.filter(pk=run.pk).update(state=RunState.QUEUED, started_at=None, requeued_at=now)
        if was_over and run.job.max_active_runs and ready:
            Run.objects.filter(pk=run.pk).update(held=HeldBy.LIMIT)  # What follows is new work, which must be admitted.
            propagate(admit_held_runs([run.job_id], micros), micros)
        else:
            propagate(ended + enqueue(ready, micros), micros)
        audit.record(actor, now, "run.marked", run, after={"step": step, "state": state})
    run.refresh_from_db()


def waive_past(run: Run, actor: Actor, now: datetime) -> list[str]:
    """Let the run's steps that wait on `depends_on_past` go ahead. Return their names."""
    actor.require_over(Role.OPERATOR, run)
    micros = to_micros(now)
    with write_transaction():
        waiting = load_matching(run.attempts.filter(state=AttemptState.WAITING, waits_for=WaitsFor.PAST))
        if not waiting:
            raise InvalidInput(f"No step of run {run.pk} is waiting for the previous due time.")
        _require_active_slot(waiting[0].run)
        waived = [(a, check_preconditions(a.run, a.step, micros, micros, ignore_past=True)) for a in waiting]
        propagate(change_states(waived), micros)
        names = [attempt.step_name for attempt in waiting]
        audit.record(actor, now, "run.waived", run, after={"steps": names})
    run.refresh_from_db()
    return names


def run_again(run: Run, names: set[str], now: int, *, downstream: bool, resumed: Set[str] = frozenset()) -> None:
    """Set these steps' attempts aside, save the run reopened, and start whatever is ready.

    Of the fan-outs in `resumed`, only the items that failed, were cancelled or never started run again.
    """
    was_over = run.finished_at is not None
    if was_over:
        run.started_at, run.requeued_at = None, from_micros(now)
        run.held = HeldBy.LIMIT if run.job.max_active_runs else ""
    gone = {step for step, _ in _step_states(run.pk)} - run.revision.plan.steps.keys()
    _reopen(run, names | gone, now, downstream=downstream, keep_items=resumed)
    for name in resumed:
        run.attempts.items_of(run.pk, name).filter(state__in=_UNSUCCESSFUL).update(current=False)
    if run.held:
        propagate(admit_held_runs([run.job_id], now), now)
        return
    [row] = load_runs([run.pk])
    propagate(enqueue(ready_steps(row, row.plan.steps, now), now), now)


def _failed_steps(run: Run) -> set[str]:
    if not (failed := {step for step, state in _step_states(run.pk) if state in _UNSUCCESSFUL}):
        raise InvalidInput(f"Run {run.pk} has no failed step; clear the whole run instead.")
    return failed


def _unfinished_attempts(run: Run, names: set[str]) -> list[AttemptRow]:
    """Return these steps' unfinished attempts, or refuse if any of them is running."""
    unfinished = load_attempts(_unfinished_ids(run.pk, list(names)))
    for attempt in unfinished:
        if attempt.state == AttemptState.RUNNING or attempt.handle:
            raise InvalidInput(f"Step {attempt.step_name} is still running; wait for it, or cancel the run first.")
    return unfinished


def _reopen(run: Run, names: set[str], now: int, *, keep_items: Set[str], downstream: bool = False) -> None:
    if downstream or run.finished_at:
        run.downstream = Downstream.ASKED if downstream else Downstream.WITHHELD
    set_aside = finished_as(AttemptState.CANCELLED, "It was set aside before it ended.", now)
    change_states([(attempt, set_aside) for attempt in _unfinished_attempts(run, names)])
    run.attempts.of_steps().filter(step__in=names).update(current=False)
    for fan_out in run.fan_outs.filter(step__in=names - keep_items):
        run.attempts.items_of(run.pk, fan_out.step).update(current=False)
        fan_out.delete()
    run.state = RunState.RUNNING if run.started_at else RunState.QUEUED
    run.finished_at = run.expires_at = run.worked = run.marked_at = None
    run.reason, run.cause, run.cancelling = "", "", False
    run.save()


@compiled
def _runs_with_id(run_id: int) -> QuerySet[Run]:
    return Run.objects.select_related("job__revision", "trigger__revision__job", "revision").filter(pk=run_id)


@compiled
def _step_states(run_id: int) -> "QuerySet[Attempt, tuple[str, str]]":
    return Attempt.objects.of_steps().filter(run=run_id, current=True).values_list("step", "state")


@compiled
def _unfinished_ids(run_id: int, steps: list[str]) -> "QuerySet[Attempt, int]":
    return Attempt.objects.filter(run=run_id, step__any=steps, finished_at=None).values_list("id", flat=True)


def _refresh_changeable(run: Run) -> None:
    refresh(run, _runs_with_id(run.pk)[0])
    if run.kind == RunKind.SKIP:
        raise InvalidInput("These due times never had a run; backfill them instead.")
    if run.job.deleted_at:
        raise InvalidInput(f"The job {run.job} has been deleted.")
    if run.held == HeldBy.TIME:
        raise InvalidInput(f"Run {run.pk} is waiting for its time; cancel it if it should not start then.")
    if run.cancelling and not run.finished_at:
        raise InvalidInput(f"Run {run.pk} is being cancelled; try again when it has ended.")
    if not run.finished_at and not run.held:
        _require_active_slot(load_runs([run.pk])[0])


def _require_active_slot(run: RunRow) -> None:
    if not has_active_slot(run):
        raise InvalidInput(f"Run {run.id} has lent its place under max_active_runs; try again when that run ends.")


def _known_step(name: str, revision: JobRevision) -> str:
    if name not in revision.plan.steps:
        raise InvalidInput(f"{revision} has no step {name!r}{did_you_mean(name, list(revision.plan.steps))}", "step")
    return name
