"""The `schedapp runs` commands that change a run."""

from typing import Annotated

import typer

from schedapp.cli.client import call, call_all
from schedapp.cli.commands.runs import filters
from schedapp.cli.commands.runs.outcome import Wait, announce_and_wait, finish, led_to, offer_to_give_up, report_run
from schedapp.cli.input.arguments import Downstream, DryRun, JobFilter, Labels, RunId, TeamFilter, Zone, typed_range
from schedapp.cli.input.confirmation import Yes, confirm
from schedapp.cli.output import AsJson, report, warn
from schedapp.cli.output.downstream import print_followers, warn_of_unstarted_followers
from schedapp.spec.problems import GIVE_UP_RISK, InvalidInput
from schedapp.timetable.wording import counted

app = typer.Typer()


@app.command("cancel", help="Cancel runs, ending their processes: those named, or all that match the filters.")
@app.command("retry", help="Continue failed runs from their failed steps: those named, or all that match the filters.")
def retry_or_cancel(
    context: typer.Context,
    run_ids: Annotated[list[int] | None, typer.Argument(metavar="[RUN]...", min=0, help="Runs' ids.")] = None,
    job: JobFilter = None,
    search: filters.Search = None,
    trigger: filters.Trigger = None,
    state: filters.State = None,
    kind: filters.Kind = None,
    backfill: filters.Backfill = None,
    label: Labels = None,
    team: TeamFilter = None,
    last: filters.Last = None,
    since: filters.Since = None,
    until: filters.Until = None,
    zone: Zone = None,
    downstream: Downstream = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    action, wanted = str(context.command.name), filters.given_filters(context)
    if not (run_ids or wanted):
        raise InvalidInput("give RUN, or a filter such as --job or --state")
    if action == "cancel" and downstream:
        raise InvalidInput("this is only for a retry", "--downstream")
    if action == "cancel" and run_ids and len(run_ids) == 1 and not wanted:
        run = call("POST", f"runs/{run_ids[0]}/cancel")
        report_run(run, f"Cancelled run {run['id']}.", as_json)
        offer_to_give_up(run)
        return
    left_out = []
    if wanted:  # Only the runs that were counted are acted on, whatever has come to match since.
        found = call("POST", f"runs/{action}", wanted | ({"runs": run_ids} if run_ids else {}) | {"dry_run": True})
        run_ids, left_out = found["runs"], found["refused"]
        if run_ids:
            confirm(f"{action.capitalize()} {counted(len(run_ids), 'run')}?", yes)
    body = {"runs": run_ids, "downstream": downstream}
    result = call("POST", f"runs/{action}", body) if run_ids else {"runs": [], "refused": []}
    result["refused"] += left_out
    done = "Retrying" if action == "retry" else "Cancelled"
    report(result, f"{done} {counted(len(result['runs']), 'run')}.", as_json)
    if not downstream:
        warn_of_unstarted_followers(result)
    for refusal in result["refused"]:
        warn(f"Run {refusal['run']}: {refusal['reason']}")
    if result["refused"]:
        raise typer.Exit(1)


@app.command("give-up")
def give_up(run_id: RunId, yes: Yes = False, as_json: AsJson = False) -> None:
    """Stop waiting for a run's steps that are out of touch, and record them as lost."""
    confirm(f"{GIVE_UP_RISK} Give up what is out of touch in run {run_id}?", yes)
    report_run(call("POST", f"runs/{run_id}/give-up"), f"Gave up what was out of touch in run {run_id}.", as_json)


@app.command()
def clear(
    run_id: Annotated[int | None, typer.Argument(metavar="[RUN]", min=0, help="A run's id.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only the failed steps, and what follows them.")] = False,
    step: Annotated[str | None, typer.Option(help="Only this step, and what follows it.")] = None,
    job: Annotated[str | None, typer.Option(help="Instead of RUN: the failed steps of all its failed runs.")] = None,
    since: filters.Since = None,
    until: filters.Until = None,
    zone: Zone = None,
    downstream: Downstream = False,
    dry_run: DryRun = False,
    wait: Wait = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run a run's steps again. Earlier attempts and logs stay."""
    if (run_id is None) != bool(job) or (not job and (since or until or zone)):
        raise InvalidInput("give either RUN, or --job with any of --since, --until and --tz")
    run_ids = [run_id]
    if job:
        newest_first = call_all("runs", job=job, state="failed", **typed_range(since, until, zone))
        run_ids = [run["id"] for run in reversed(newest_first)]
        if not run_ids:
            warn(f"{job} has no such failed runs.")
        elif not dry_run:
            confirm(f"This runs {counted(len(run_ids), 'failed run')} of {job} again. Clear them?", yes)
    body = {"failed": failed or bool(job and not step), "step": step, "downstream": downstream, "dry_run": dry_run}
    cleared = [call("POST", f"runs/{key}/clear", body) for key in run_ids]
    if dry_run:
        lines = [f"Would clear run {run['id']}: {', '.join(run['cleared'])}." for run in cleared]
        report(cleared if job else cleared[0], "\n".join(lines), as_json)
        if cleared and not as_json:
            print_followers(cleared[0], downstream)
        return
    if cleared and not downstream:
        warn_of_unstarted_followers(cleared[0])
    ended = [
        announce_and_wait(run, f"Cleared run {run['id']}, which now uses revision {run['revision']}.", as_json, wait)
        for run in cleared
    ]
    finish(ended if job else ended[0], as_json, wait)


@app.command("downstream")
def start_downstream(run_id: RunId, as_json: AsJson = False) -> None:
    """Start what follows a run that was backfilled, cleared or marked."""
    run = call("POST", f"runs/{run_id}/downstream")
    report(run, f"Run {run_id} led to {'; '.join(map(led_to, run['downstream']))}.", as_json)


@app.command()
def mark(
    run_id: RunId,
    state: Annotated[str, typer.Argument(help="succeeded or failed.")],
    step: Annotated[str | None, typer.Option(help="The step, if the job has several.")] = None,
    as_json: AsJson = False,
) -> None:
    """Declare that a step succeeded or failed."""
    steps = [step] if step else call("GET", f"runs/{run_id}")["steps"]
    if len(steps) > 1:
        raise InvalidInput(f"name one of {', '.join(steps)}", "--step")
    run = call("POST", f"runs/{run_id}/mark", {"step": steps[0], "state": state.lower()})
    report_run(run, f"Marked step {steps[0]} {state.lower()} in run {run_id}.", as_json)


@app.command("reject", help="Reject the step that waits for approval, which fails it.")
@app.command("approve", help="Approve the step that waits for it.")
def approve_or_reject(
    context: typer.Context,
    run_id: RunId,
    note: Annotated[str, typer.Option(help="Kept with the answer, in the run and the audit log.")] = "",
    step: Annotated[str | None, typer.Option(help="The step, if several wait.")] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    action = context.command.name
    run = call("POST", f"runs/{run_id}/{action}", {"note": note, "step": step})
    report_run(run, f"{'Approved' if action == 'approve' else 'Rejected'} run {run_id} of {run['job']}.", as_json, wait)


@app.command()
def waive(run_id: RunId, as_json: AsJson = False) -> None:
    """Let steps that wait on depends_on_past go ahead."""
    report_run(call("POST", f"runs/{run_id}/waive"), f"Run {run_id} no longer waits for the past.", as_json)
