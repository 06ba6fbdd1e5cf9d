"""`schedapp check`. It needs no server and no database."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.output import AsJson, print_json, say, warn
from schedapp.spec.problems import InvalidInput, did_you_mean

app = typer.Typer()


@app.command()
def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")],
    tz: Annotated[
        str | None, typer.Option(help="The zone where a file names none. Default: this machine's; UTC for Kubernetes.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="CODE", help="Pass over this kind of finding.")] = None,
    pile_up: Annotated[int, typer.Option(min=2, help="How many starts in one minute are too many.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Look for clock-change trouble, traps and pile-ups in any scheduler's files. Exit 1 on a finding."""
    from schedapp.importers.check import CODES, check
    from schedapp.timetable.wording import counted
    from schedapp.timetable.zones import get_zone

    ignored = {code.strip() for codes in ignore or () for code in codes.split(",")}
    for code in ignored.difference(CODES):
        advice = did_you_mean(code, list(map(str, CODES))) or f"; use {', '.join(CODES)}"
        raise InvalidInput(f"no finding has the code {code!r}{advice}", "--ignore")
    try:
        zone = get_zone(tz).key if tz else None
    except ValueError as error:
        raise InvalidInput(str(error), "--tz") from None
    report = check(paths, datetime.now(UTC), timezone=zone, pile_up=pile_up)
    for line in report.unchecked:
        warn(line)
    if not report.schedules and not report.findings:  # Otherwise a wrong path would always pass.
        raise InvalidInput("There is no schedule here to check.")
    findings = [finding for finding in report.findings if finding.code not in ignored]
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            say(": ".join(filter(None, [finding.place, finding.job, f"{finding.message} [{finding.code}]"])))
        warn(f"Checked {counted(report.schedules, 'schedule')}: {counted(len(findings), 'finding')}.")
    if findings:
        raise typer.Exit(1)
