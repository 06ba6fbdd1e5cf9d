"""`schedapp run` and `schedapp runs`."""

import shlex
from typing import Annotated

import typer

from schedapp.cli.client import call, call_all, segment
from schedapp.cli.commands.runs import correcting, reading
from schedapp.cli.commands.runs.outcome import Wait, report_run
from schedapp.cli.input.arguments import JobName, Zone, pairs, typed_zone
from schedapp.cli.output import AsJson, warn

app = typer.Typer()
runs = typer.Typer(help="See what ran and what did not, read logs, and correct runs.", no_args_is_help=True)
app.add_typer(runs, name="runs")
runs.add_typer(reading.app)
runs.add_typer(correcting.app)


def _has_parameters(job: str) -> bool:
    """Return whether the job declares parameters, in which case the server converts its inputs from text.

    It reads the latest revision, because the job's own route would also load every trigger.
    """
    path = f"jobs/{segment(job)}/revisions"
    [latest] = call_all(path, limit=1)
    return "parameters" in call("GET", f"{path}/{latest['number']}")["definition"]


@app.command("run")
def start(
    job: JobName,
    inputs: Annotated[list[str] | None, typer.Option("--input", "-i", metavar="KEY=VALUE", help="Repeatable.")] = None,
    wait: Wait = False,
    overwrite_cache: Annotated[bool, typer.Option("--overwrite-cache", help="Recompute cached steps.")] = False,
    at: Annotated[str | None, typer.Option(help="Start it at this time, or after a duration such as 2h.")] = None,
    zone: Zone = None,
    key: Annotated[str | None, typer.Option(help="If the job has a run with this key, start nothing.")] = None,
    as_json: AsJson = False,
) -> None:
    """Start a run, now or later. With JOB/TRIGGER it has that trigger's inputs and overrides."""
    name, _, trigger = job.partition("/")
    given = pairs(inputs, "--input", as_text=bool(inputs) and _has_parameters(name))
    body = {"trigger": trigger or None, "inputs": given, "overwrite_cache": overwrite_cache}
    timing = {} if at is None else {"at": at, "timezone": typed_zone(zone)}
    run = call("POST", f"jobs/{segment(name)}/runs", body | timing, key=key)
    owner = f"{run['job']}/{run['trigger']}" if run["trigger"] else run["job"]
    if key is None:
        done = f"{'Started' if at is None else 'Made'} run {run['id']} of {owner}."
    else:
        done = f"The run of {owner} with this key is {run['id']}."
    report_run(run, done, as_json, wait)
    if wait and not trigger:
        for other in call_all("triggers", job=run["job"], failing=True):
            full_name = f"{run['job']}/{other['name']}"
            warn(f"{full_name} is still failing. To run it: schedapp run {shlex.quote(full_name)}")
