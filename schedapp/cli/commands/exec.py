"""`schedapp exec`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from schedapp.spec.problems import InvalidInput

app = typer.Typer()

_BRIDGE = Path(__file__).parents[2] / "runner/bridge"


@app.command("exec", context_settings={"allow_interspersed_args": False})
def run_with_bridge(command: Annotated[list[str], typer.Argument(help="Such as: .venv/bin/python orders.py")]) -> None:
    """Let another environment's Python import schedapp, as a worker does, to test jobs there."""
    path = os.pathsep.join(filter(None, [str(_BRIDGE), os.environ.get("PYTHONPATH")]))
    try:
        os.execvpe(command[0], command, os.environ | {"PYTHONPATH": path})
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot start {command[0]}: {getattr(error, 'strerror', error)}.") from None
