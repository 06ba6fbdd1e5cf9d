"""`schedapp deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.arguments import DryRun
from schedapp.cli.changes import print_changes
from schedapp.cli.client import call, is_remote
from schedapp.cli.output import AsJson, Yes, confirming
from schedapp.spec.problems import InvalidInput

app = typer.Typer()


@app.command()
def deploy(
    paths: Annotated[list[Path], typer.Option("--file", "-f", help="A file or a folder; repeatable.")],
    dry_run: DryRun = False,
    prune: Annotated[bool, typer.Option("--prune", help="Delete what the source no longer declares.")] = False,
    source: Annotated[str | None, typer.Option(help="What owns these jobs. Default: the file's name.")] = None,
    take_over: Annotated[bool, typer.Option("--take-over", help="Move other sources' jobs to this one.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make the stored definitions match YAML, JSON or Python files."""
    from schedapp.spec.documents import Document

    documents = {str(path): Document.open(path) for path in paths}
    files = [
        {"source": source or Path(name).name, "name": name, "definitions": document.data()}
        | ({} if is_remote() else {"folder": str(Path(name).absolute().parent)})
        for name, document in documents.items()
    ]
    body = {"files": files, "dry_run": dry_run, "prune": prune, "take_over": take_over}
    try:
        reply = confirming(lambda agreed: call("POST", "deploy", body | {"confirmed": agreed}), yes)
    except InvalidInput as error:
        document = documents.get(error.problems[0].file)
        raise document.locate(error) if document else error from None
    print_changes(reply, as_json)
