"""Commands that work with definition files: `deploy`, `export`, `schema`, `init` and `exec`."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from schedapp.cli.client import call, create_if_missing
from schedapp.cli.input.arguments import DryRun
from schedapp.cli.input.confirmation import Yes, confirming
from schedapp.cli.output import AsJson, print_json, say
from schedapp.cli.output.changes import print_changes
from schedapp.spec.problems import InvalidInput

app = typer.Typer()

_BRIDGE = Path(__file__).parents[2] / "runner/bridge"


@app.command()
def deploy(
    paths: Annotated[list[Path], typer.Option("--file", "-f", help="A file or a folder; repeatable.")],
    dry_run: DryRun = False,
    prune: Annotated[bool, typer.Option("--prune", help="Delete what the source no longer declares.")] = False,
    source: Annotated[str | None, typer.Option(help="What owns these jobs. Default: each file's own.")] = None,
    take_over: Annotated[bool, typer.Option("--take-over", help="Move other sources' jobs to this one.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make the stored definitions match YAML, JSON or Python files."""
    from schedapp.cli.input.deploy_request import DeployRequest

    request = DeployRequest(paths, source)
    body = request.body() | {"dry_run": dry_run, "prune": prune, "take_over": take_over}
    create_if_missing(dry_run)
    try:
        reply = confirming(lambda agreed: call("POST", "deploy", body | {"confirmed": agreed}), yes)
    except InvalidInput as error:
        raise request.locate(error) from None
    print_changes(reply, as_json)
    request.warn_of_files()


@app.command()
def export(as_json: AsJson = False) -> None:
    """Print every definition as a file that deploys."""
    from schedapp.spec.files.writing import to_yaml

    found = call("GET", "export")
    if as_json:
        print_json(found)
    else:
        print(to_yaml(found), end="")  # YAML escapes control characters.


@app.command()
def schema() -> None:
    """Print the JSON Schema of definition files, for editors."""
    from schedapp.spec.files.schema import file_schema

    print_json(file_schema())


@app.command()
def init(
    kind: Annotated[
        Literal["job", "schedule", "scheduled-job"], typer.Argument(help="The last two are LOC's formats.")
    ],
    name: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: KIND.yaml. Or NAME.json.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="The same as FILE.")] = None,
) -> None:
    """Write a file to start from. It never overwrites one."""
    from schedapp.spec.files.documents import Document

    path = file or name or Path(kind)
    path = path if path.suffix.lower() in (".yaml", ".yml", ".json") else Path(f"{path}.yaml")
    text = (Path(__file__).parents[1] / "starters" / f"{kind}.yaml").read_text()
    if path.suffix.lower() == ".json":
        text = json.dumps(Document(kind, text.encode()).data(), indent=2) + "\n"
    try:
        with path.open("x") as written:
            written.write(text)
    except FileExistsError:
        raise InvalidInput(f"{path} already exists, and was left as it is; name another file") from None
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    say(f"Wrote {path}. Edit it, then: schedapp deploy -f {shlex.quote(str(path))}")


@app.command("exec", context_settings={"allow_interspersed_args": False})
def run_with_bridge(command: Annotated[list[str], typer.Argument(help="Such as: .venv/bin/python orders.py")]) -> None:
    """Let another environment's Python import schedapp, as a worker does, to test jobs there."""
    path = os.pathsep.join(filter(None, [str(_BRIDGE), os.environ.get("PYTHONPATH")]))
    try:
        os.execvpe(command[0], command, os.environ | {"PYTHONPATH": path})
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot start {command[0]}: {getattr(error, 'strerror', error)}.") from None
