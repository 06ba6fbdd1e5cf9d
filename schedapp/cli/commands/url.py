"""`schedapp url`."""

from typing import Annotated

import typer

from schedapp.cli.client import call
from schedapp.cli.input.arguments import TriggerName, trigger_path
from schedapp.cli.output import AsJson, report

app = typer.Typer()


@app.command()
def url(
    trigger: TriggerName,
    rotate: Annotated[bool, typer.Option("--rotate", help="Replace it. The old one stops working at once.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the secret address of a webhook."""
    reply = call("POST", f"{trigger_path(trigger)}/url", rotate=rotate)
    report(reply, reply["url"], as_json)
