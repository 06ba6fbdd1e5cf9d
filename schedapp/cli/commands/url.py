"""`schedapp url`."""

from enum import StrEnum, auto
from typing import Annotated

import typer

from schedapp.cli.client import call, segment
from schedapp.cli.input.arguments import TriggerName, trigger_path
from schedapp.cli.output import AsJson, report
from schedapp.spec.problems import InvalidInput

app = typer.Typer()


class Destination(StrEnum):
    CRONTAB = auto()
    UNIT = auto()
    MANIFEST = auto()
    WORKFLOW = auto()


@app.command()
def url(
    trigger: TriggerName,
    rotate: Annotated[bool, typer.Option("--rotate", help="Replace it. The old one stops working at once.")] = False,
    destination: Annotated[
        Destination | None, typer.Option("--for", help="Print the lines that make an external job report.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the secret address of a webhook, or the one that an external job reports to."""
    name = trigger.partition("/")[0]
    is_external = name and call("GET", f"jobs/{segment(name)}").get("external")
    if destination and not is_external:
        raise InvalidInput(f"this is for an external job, which {name} is not", "--for")
    reply = call("POST", f"jobs/{segment(name)}/url" if is_external else f"{trigger_path(trigger)}/url", rotate=rotate)
    report(reply, reply["lines"][destination] if destination else reply["url"], as_json)
