"""`schedapp runs logs`."""

import sys
from typing import Annotated

import typer

from schedapp.cli.client import call, download
from schedapp.cli.input.arguments import RunId
from schedapp.cli.output import AsJson, print_json, warn
from schedapp.cli.output.run_log import LogPrinter, LogReader, follow
from schedapp.spec.problems import InvalidInput, did_you_mean


def print_logs(
    run_id: RunId,
    following: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    step: Annotated[str | None, typer.Option(help="Only this step.")] = None,
    attempt: Annotated[int | None, typer.Option(min=1, help="Only this attempt.")] = None,
    stream: Annotated[str | None, typer.Option(help="Only stdout or stderr.")] = None,
    search: Annotated[str | None, typer.Option(help="Only the first 500 lines that hold this text.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="The exact bytes, terminal escapes and all.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print what a run's steps printed."""
    if (following and (search or raw or as_json)) or (raw and (search or stream or as_json)):
        raise InvalidInput(
            "--follow cannot go with --search, --raw or --json, nor --raw with --search, --stream or --json"
        )
    run, reader = call("GET", f"runs/{run_id}"), LogReader(step, attempt, stream=stream, search=search)
    steps = [*run["steps"], *(earlier["step"] for earlier in run["attempts"])]
    if step is not None and step not in steps:
        raise InvalidInput(f"run {run_id} has no step {step!r}{did_you_mean(step, steps)}", "--step")
    if following:
        follow(run, reader)
    elif attempt and not reader.attempts(run):
        raise InvalidInput(f"run {run_id} has no attempt {attempt}", "--attempt")
    elif as_json:
        print_json(list(reader.new_lines(run)))
    elif raw:
        for chosen in reader.attempts(run):
            sys.stdout.buffer.writelines(download(f"attempts/{chosen['id']}/log/raw"))
    elif not any(chosen["started_at"] for chosen in reader.attempts(run)):
        warn(f"There is no log: run {run_id} is {run['state']}. {run['reason']}".strip())
    else:
        printer = LogPrinter(sys.stdout, len(run["steps"]) > 1 and not step)
        for line in reader.new_lines(run):
            printer.write(line)
        printer.end_line()
