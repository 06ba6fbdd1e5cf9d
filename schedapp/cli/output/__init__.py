"""What commands print. Users' text stays text: control characters are shown as escapes, and nothing is markup."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with times in UTC.")]
# A heading, and the key or the function that gives a row's cell.
Columns = Mapping[str, str | Callable[[Any], object]]

_LONGEST_VALUE = 60
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TIME_KEY = re.compile(r"(.*_)?(at|until)|scheduled_for|interval_(start|end)")
_COLOURS = {
    **dict.fromkeys(["succeeded", "finished", "active"], "green"),
    **dict.fromkeys(["failed", "timed_out", "lost", "upstream_failed", "broken"], "red"),
    **dict.fromkeys(["missed", "paused", "suspended"], "yellow"),
    "running": "cyan",
}


def plain(text: object) -> str:
    """Escape the characters that could control a terminal. Line breaks and tabs are kept."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: object = "") -> None:
    print(plain(text))


def warn(text: object) -> None:
    """Print to standard error, so that the text stays out of pipes and of `--json`."""
    sys.stdout.flush()
    print(plain(text), file=sys.stderr)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def report(data: object, text: str, as_json: bool) -> None:
    """Print the data as JSON, or else the text."""
    if as_json:
        print_json(data)
    else:
        say(text)


def when(moment: str | None) -> str:
    """Format a time from the API on this machine's clock, naming the zone."""
    if not moment:
        return "-"
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def show_list(rows: list[Any], columns: Columns, as_json: bool = False, empty: str = "There are none.") -> None:
    """Print a JSON array or a table. No cell is cut or wrapped, so each row is one line for `grep`."""
    if as_json:
        print_json(rows)
    elif not rows:
        warn(empty)
    else:
        if columns.get("TEAM") and not any(row["team"] for row in rows):
            columns = {heading: column for heading, column in columns.items() if heading != "TEAM"}
        _print_aligned([list(columns), *([_cell(row, column) for column in columns.values()] for row in rows)])


def show_one(item: Any, fields: Columns, as_json: bool = False) -> None:
    """Print a JSON object, or a line for each field that has a value."""
    if as_json:
        print_json(item)
    else:
        lines = [[f"{heading}:", _cell(item, field)] for heading, field in fields.items()]
        _print_aligned([line for line in lines if line[1] != "-"])


def show_definition(item: Any, fields: Columns, as_json: bool = False) -> None:
    """Print the item's fields, and then its `definition` as YAML."""
    show_one(item, fields, as_json)
    if not as_json:
        from schedapp.spec.files.writing import to_yaml

        say("\n" + to_yaml(item["definition"]).rstrip())


def code_locations(by_step: dict[str, str | None]) -> str:
    """Say whether the steps run stored code or code in place. They are named only where they differ."""
    places = {step: place.replace("_", " ") for step, place in by_step.items() if place}
    if len(set(places.values())) > 1:
        return ", ".join(f"{step} {place}" for step, place in places.items())
    return next(iter(places.values()), "")


def _cell(row: Any, column: str | Callable[[Any], object]) -> str:
    value: Any = row[column] if isinstance(column, str) else column(row)
    if isinstance(column, str) and _TIME_KEY.fullmatch(column):
        return when(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        value = [f"{key}={item if isinstance(item, str) else json.dumps(item)}" for key, item in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "-" if value in (None, "") else re.sub(r"\s*[\n\t]\s*", " ", plain(value).strip())


def _print_aligned(lines: list[list[str]]) -> None:
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    in_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in lines:
        shown = [typer.style(cell, fg=_COLOURS[cell]) if in_colour and cell in _COLOURS else cell for cell in line]
        gaps = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
        print("  ".join(cell + gap for cell, gap in zip(shown, gaps, strict=True)).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
