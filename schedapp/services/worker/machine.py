"""Adds to a task what only the machine that runs it knows: its folders, its copy of the code and its project."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from schedapp.runner.stored_code import unpacked
from schedapp.runner.task import Project, Task
from schedapp.services.worker.transport import Assignment, Dismissed, Unreachable


def own_folder(home: Path, job_uuid: str) -> str:
    return f"{home}/jobs/{job_uuid.replace('-', '')}"


@dataclass(frozen=True)
class Machine:
    home: Path
    project: Project | None

    @property
    def spools(self) -> Path:
        return self.home / "spool"

    def equip(self, attempts: list[Assignment], read_code: Callable[[str], bytes]) -> None:
        """Complete each task, or replace it with the reason why it cannot run here."""
        folder_of = cache(partial(unpacked, self.home, read_archive=read_code))  # A batch tends to share its code.
        for attempt in attempts:
            if isinstance(task := attempt.task, Task):
                task.own_folder, task.project = own_folder(self.home, attempt.job_uuid), self.project
                code, files = task.step.code, task.step.stored_files
                try:
                    task.code = folder_of(code) if code else None
                    task.stored_files = folder_of(files) if files else None
                except (Unreachable, Dismissed):
                    raise
                except Exception as error:
                    attempt.task = str(error)
