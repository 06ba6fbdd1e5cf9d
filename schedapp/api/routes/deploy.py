"""Whole files of definitions."""

from typing import Any

from ninja import Router
from pydantic import BaseModel, ConfigDict, Field

from schedapp.api.access import Needs, Request
from schedapp.api.changes import Changes, Saving, show_changes
from schedapp.api.paging import Term
from schedapp.engine.access import Role
from schedapp.engine.deploy import deploy
from schedapp.reports.clock import current_time
from schedapp.spec.definitions import DefinitionFile

router = Router(tags=["deploy"])


class FileIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: Term = Field(min_length=1, max_length=500, description="What owns these definitions.")
    definitions: dict[str, Any] = Field(description="The file's content: see `/schema`.")
    name: Term = Field("", description="What problems call this file.")
    folder: Term | None = Field(None, description="The default `workdir`, on the workers' machines.")


class DeployIn(Saving):
    model_config = ConfigDict(extra="forbid")

    files: list[FileIn] = Field(min_length=1)
    prune: bool = Field(False, description="Delete what these sources own but no longer declare.")
    take_over: bool = Field(False, description="Move what other sources own to these.")


@router.post("/deploy", auth=Needs(Role.EDITOR), response=Changes)
def deploy_files(request: Request, body: DeployIn) -> Any:
    """Make the stored definitions match the files: all or nothing, and repeating it changes nothing."""
    files = [DefinitionFile.read(file.definitions, file.source, file.name, file.folder) for file in body.files]
    options = body.model_dump(include={"dry_run", "confirmed", "prune", "take_over"})
    return show_changes(deploy(files, request.auth, current_time(), **options), body.dry_run)
