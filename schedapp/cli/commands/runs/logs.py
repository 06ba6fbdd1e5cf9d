"""`schedapp runs logs`: prints a run's logs, and follows them until it ends."""

import re
import shlex
import sys
import time
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Annotated, Any, TextIO

import typer

from schedapp.cli.client import call, call_all, send
from schedapp.cli.client.patience import patiently
from schedapp.cli.failure import Failure
from schedapp.cli.input.arguments import RunId
from schedapp.cli.output import AsJson, plain, print_json, warn
from schedapp.spec.problems import InvalidInput, did_you_mean

_COLOUR_OR_RETURN = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)")
_QUICKEST_POLL, _SLOWEST_POLL = 0.02, 0.5
_QUIET_WAIT_SECONDS = 1
_MOST_ITEMS = 100  # The logs of a longer fan-out are read one at a time.


def print_logs(
    run_id: RunId,
    following: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    step: Annotated[str | None, typer.Option(help="Only this step.")] = None,
    item: Annotated[int | None, typer.Option(min=1, help="This item of a fan-out, from 1.")] = None,
    attempt: Annotated[int | None, typer.Option(min=1, help="Only this attempt.")] = None,
    stream: Annotated[str | None, typer.Option(help="Only stdout or stderr.")] = None,
    search: Annotated[str | None, typer.Option(help="Only the first 500 lines that show this text.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="The exact bytes, terminal escapes and all.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print what a run's steps printed."""
    if (following and (search or raw or as_json)) or (raw and (search or stream or as_json)):
        raise InvalidInput(
            "--follow cannot go with --search, --raw or --json, nor --raw with --search, --stream or --json"
        )
    run, reader = call("GET", f"runs/{run_id}"), LogReader(step, attempt, item, stream=stream, search=search)
    steps = [*run["steps"], *(earlier["step"] for earlier in run["attempts"])]
    if step is not None and step not in steps:
        raise InvalidInput(f"run {run_id} has no step {step!r}{did_you_mean(step, steps)}", "--step")
    if following:
        follow(run, reader, sys.stdout)
    elif item and not attempt and not reader.attempts(run):
        raise InvalidInput(f"run {run_id} has not started an item {item}", "--item")
    elif attempt and not reader.attempts(run):
        raise InvalidInput(f"run {run_id} has no attempt {attempt}", "--attempt")
    elif as_json:
        print_json(list(reader.new_lines(run)))
    elif raw:
        for chosen in reader.attempts(run):
            sys.stdout.buffer.writelines(send("GET", f"attempts/{chosen['id']}/log/raw"))
    elif not any(chosen["started_at"] for chosen in reader.attempts(run)):
        warn(f"There is no log: run {run_id} is {run['state']}. {run['reason']}".strip())
    else:
        printer = LogPrinter(sys.stdout, len(run["steps"]) > 1 and not step and not item)
        for line in reader.new_lines(run):
            printer.write(line)
        printer.end_line()


class LogReader:
    """Reads a run's logs, remembering how far it has got in each attempt. `query` is as for the log route."""

    def __init__(
        self, step: str | None = None, number: int | None = None, item: int | None = None, **query: str | None
    ) -> None:
        self.step, self.number, self.item, self.query = step, number, item, query
        self._cursors: dict[int, int] = {}
        self._done: set[int] = set()
        self._told_of_removal: set[int] = set()
        self._told_of_items: set[int] = set()

    def attempts(self, run: dict[str, Any]) -> list[dict[str, Any]]:
        if self.item:
            found = call_all(f"runs/{run['id']}/items", step=self.step, item=self.item)
        else:
            of_steps = (attempt for attempt in run["attempts"] if self.step in (None, attempt["step"]))
            found = [each for attempt in of_steps for each in self._with_items(run["id"], attempt)]
        return [attempt for attempt in found if self.number in (None, attempt["number"])]

    def _with_items(self, run_id: int, attempt: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the current attempts of a fan-out's items in place of its own, which has no log."""
        if not (items := attempt.get("items")):
            return [attempt]
        if items["total"] <= _MOST_ITEMS:
            return sorted(call_all(f"runs/{run_id}/items", step=attempt["step"]), key=itemgetter("item"))
        if attempt["id"] not in self._told_of_items:
            self._told_of_items.add(attempt["id"])
            command = f"schedapp runs logs {run_id} --step {shlex.quote(attempt['step'])} --item N"
            warn(f"{attempt['step']} has {items['total']:,} items. For the log of one: {command}")
        return [attempt]

    def skip_earlier_attempts(self, run: dict[str, Any]) -> None:
        self._done.update(attempt["id"] for attempt in run["attempts"] if not attempt["current"])
        for attempt in run["attempts"]:  # Items that a retry kept are older than their step's attempt.
            self._done.update(each["id"] for each in self._with_items(run["id"], attempt) if each["id"] < attempt["id"])

    def new_lines(self, run: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for attempt in self.attempts(run):
            key, more = attempt["id"], True
            if key in self._done or not attempt["started_at"] or attempt.get("items"):
                continue
            while more:
                page = call("GET", f"attempts/{key}/log", after=self._cursors.get(key, 0), **self.query)
                self._cursors[key], more = page["next"], page["more"]
                if page.get("removed") and key not in self._told_of_removal:  # An older server sends no such field.
                    self._told_of_removal.add(key)
                    warn(f"Step {attempt['step']}, attempt {attempt['number']}: {page['removed']}")
                whose = {"step": attempt["step"], "attempt": attempt["number"]}
                whose |= {"item": attempt["item"]} if attempt.get("item") and not self.item else {}
                whose |= {"worker": attempt["for_worker"]} if "item" in whose and attempt.get("for_worker") else {}
                yield from (whose | line for line in page["items"])
            if attempt["finished_at"]:
                self._done.add(key)


class LogPrinter:
    """Prints log lines, each starting with its step and attempt wherever those could be in doubt."""

    def __init__(self, output: TextIO, name_steps: bool) -> None:
        self._output, self._name_steps = output, name_steps
        self._open_line: tuple[object, ...] | None = None

    def write(self, line: dict[str, Any]) -> None:
        identity = line["step"], line.get("item"), line["attempt"], line["number"]
        if identity != self._open_line:
            self.end_line()
            names = [line["step"]] if self._name_steps else []
            if "item" in line:
                names.append(line.get("worker") or f"item {line['item']}")
            if line["attempt"] > 1:
                names.append(f"attempt {line['attempt']}")
            self._output.write(f"[{', '.join(names)}] " if names else "")
        self._output.write(plain(_COLOUR_OR_RETURN.sub("", line["text"]).replace("\r", "\n")))
        self._open_line = None if line["text"].endswith("\n") else identity

    def end_line(self) -> None:
        if self._open_line:
            self._output.write("\n")
        self._open_line = None


def follow(run: dict[str, Any], reader: LogReader, output: TextIO) -> dict[str, Any]:
    """Return the run as it ended. While it waits, say what for."""
    printer = LogPrinter(output, len(run["steps"]) > 1 and not reader.step)
    pause, reason, since, told = _QUICKEST_POLL, "", 0.0, False

    def print_new_lines() -> None:
        nonlocal pause
        for line in reader.new_lines(run):
            printer.write(line)
            pause = _QUICKEST_POLL

    try:
        while True:
            patiently(print_new_lines)
            output.flush()
            if run["finished_at"]:
                return run
            if run["reason"] != reason:
                reason, since, told = run["reason"], time.monotonic(), False
            if reason and not told and time.monotonic() - since >= _QUIET_WAIT_SECONDS:
                printer.end_line()
                warn(reason)
                told = True
            time.sleep(pause)
            pause = min(pause * 1.3, _SLOWEST_POLL)
            run = patiently(partial(call, "GET", f"runs/{run['id']}"))
    except KeyboardInterrupt:
        raise Failure(f"\nRun {run['id']} carries on. To stop it: schedapp runs cancel {run['id']}") from None
    finally:
        printer.end_line()
