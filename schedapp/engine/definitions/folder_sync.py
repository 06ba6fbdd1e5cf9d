"""What folder sync changes besides deploying."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from schedapp.engine.access import Actor, Role
from schedapp.engine.scheduling.pause import suspend_jobs
from schedapp.engine.transactions import write_transaction
from schedapp.models import Job, Setting
from schedapp.models.enums import Door
from schedapp.models.installation import BROKEN_FILES, broken_files

WATCHER = Actor("folder sync", Role.EDITOR, Door.FOLDER)


def suspend_undeclared(source: str, declared: Collection[str] | None, now: datetime) -> None:
    """Hold the source's jobs that its file no longer declares; `declared` is unset if the file has gone."""
    reason = f"Suspended: its file {source} " + ("has gone." if declared is None else "no longer declares it.")
    owned = Job.objects.live().filter(source=source).only("name")
    if missing := [job for job in owned if job.name not in (declared or ())]:
        suspend_jobs(missing, reason, WATCHER, now)


def report_broken(folder: Path, problems: dict[str, list[str]]) -> None:
    """Replace what is on record for this folder's files."""
    with write_transaction():
        before = broken_files()
        after = {path: lines for path, lines in before.items() if not Path(path).is_relative_to(folder)} | problems
        if after != before:
            Setting.write(BROKEN_FILES, after)
