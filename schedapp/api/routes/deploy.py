"""Whole files of definitions."""

from typing import Any

from pydantic import Base64Bytes, Field

from schedapp.api.changes import Changes, Saving, show_changes
from schedapp.api.router import EDITOR, VIEWER, Request, Router
from schedapp.api.schemas import Term
from schedapp.engine.access import Role
from schedapp.engine.definitions.deploy import deploy
from schedapp.models.clock import current_time
from schedapp.reports.catalog.export import export_definitions
from schedapp.sdk.file_origin import FileOrigin
from schedapp.spec.base import Spec
from schedapp.spec.definitions import Commit, DefinitionFile
from schedapp.spec.files.limits import EXPORT_MARK
from schedapp.spec.files.schema import file_schema

router = Router(tags=["deploy"])


class FileIn(Spec):
    source: Term = Field(min_length=1, max_length=500, description="What owns these definitions.")
    definitions: dict[str, Any] = Field(description="The file's content: see `/schema`.")
    name: Term = Field("", description="What problems call this file.")
    folder: Term | None = Field(None, description="The default `workdir`, on the workers' machines.")
    commit: Commit = Field("", description="Its git commit, for the revisions that it makes. It makes none itself.")
    origin: FileOrigin | None = Field(
        None, description="Give it if `source` is only the file's name. A `source` key in the file then wins."
    )


class DeployIn(Saving, Spec):
    files: list[FileIn] = Field(min_length=1)
    prune: bool = Field(False, description="Delete what these sources own but no longer declare.")
    take_over: bool = Field(False, description="Move what other sources own to these.")
    bundles: dict[Term, Base64Bytes] = Field({}, description="Zip archives of code and scripts, by their SHA-256.")
    folders: list[FileOrigin] = Field(
        [], description="Folders whose every file is here. A source last read from FOLDER/SOURCE is then left over."
    )


@router.post("/deploy", auth=EDITOR, response=Changes)
def deploy_files(request: Request, body: DeployIn) -> Any:
    """Make the stored definitions match the files: all or nothing, and repeating it changes nothing."""
    files = [DefinitionFile.read(f.definitions, f.source, f.name, f.folder, f.commit) for f in body.files]
    options = body.model_dump(include={"dry_run", "confirmed", "prune", "take_over"})
    options |= {"bundles": body.bundles, "origins": [file.origin for file in body.files], "folders": body.folders}
    result = deploy(files, request.auth, current_time(), **options)
    return show_changes(result, body.dry_run)


@router.get("/export", auth=EDITOR, response=dict[str, Any])
def export(request: Request) -> Any:
    """Every definition that the caller may edit, as the content of one file. Deploying it changes nothing."""
    return {EXPORT_MARK: True} | export_definitions(request.auth.jobs_with(Role.EDITOR))


@router.get("/schema", auth=VIEWER, response=dict[str, Any])
def schema(request: Request) -> Any:
    """The JSON Schema of definition files."""
    return file_schema()
