"""Imports one file of tasks and replies with what it declares. `loading` runs this with any Python."""

import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from schedapp.runner.in_step.importing import Sources, distrust_old_bytecode, is_editable
from schedapp.sdk.deploy.declarations import Refused, Writer, jobs_of
from schedapp.sdk.deploy.includes import included_files
from schedapp.sdk.environment import Job


def evaluate(
    root: str, module: str, django: list[str], with_imported: bool, not_for_connectors: list[str]
) -> dict[str, Any]:
    installed = [entry for entry in sys.path if entry not in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    if module.partition(".")[0] in sys.modules:
        return {"error": "Python has a module of this name already; rename the file"}
    if django:
        from schedapp.runner.in_step.django_project import set_up

        root = os.path.realpath(root)
        set_up(Sources(), *django)
    if not (django and root in sys.path):
        sys.path.insert(1, root)
    set_up_with = set(sys.modules) - {module}  # An app that imports its own tasks does not make them this file's.
    __import__(module)
    # The file may have added folders to the path. Their modules are stored as if they lay beside it.
    added = (os.path.abspath(entry) for entry in sys.path if entry not in installed)  # noqa: PTH100
    roots = list(dict.fromkeys([root, *filter(is_editable, added)]))
    inside = tuple(f"{folder.rstrip('/')}/" for folder in roots)
    files = {name: str(getattr(each, "__dict__", {}).get("__file__")) for name, each in list(sys.modules.items())}
    local = [name for name, file in files.items() if os.path.normpath(file).startswith(inside) and is_editable(file)]
    local = [module, *(name for name in local if name not in (module, "__main__"))]
    deployed = [name for name in local if name not in set_up_with] if with_imported else [module]
    try:
        jobs, writer = jobs_of(deployed), Writer(local, not_for_connectors)
        written = [writer.job(job) for job in jobs]
        tasks = [task for job in jobs if isinstance(job, Job) for task in job.flow.needs]
        included = {}
        for environment in {each.environment for each in (*jobs, *tasks) if each.environment}:
            folder = Path(environment.origin.file).parent
            for pattern in environment.include:
                try:
                    found = [folder / name for name in included_files(folder, pattern)[0]]
                except ValueError as error:
                    raise Refused(f"include: {error}", environment.origin) from None
                base = next((base for base in inside if f"{folder}/".startswith(base)), folder)
                included.update({path.relative_to(base).as_posix(): str(path) for path in found})
    except Refused as error:
        file, line = error.origin.location
        return {"error": str(error), "file": file, "line": line}
    reply = {"jobs": [job for job, _ in written], "origins": [origins for _, origins in written]}
    return {**reply, "roots": roots, "modules": local, "included": included}


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, SyntaxError):
        return {"error": f"SyntaxError: {error.msg}", "file": error.filename, "line": error.lineno}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_editable(frame.filename)]
    advice = '; put a script\'s own work under if __name__ == "__main__"' if isinstance(error, SystemExit) else ""
    return {
        "error": f"{type(error).__name__}: {str(error)[:2000]}{advice}",
        "lacks_package": isinstance(error, ModuleNotFoundError),
        **({"file": frames[-1].filename, "line": frames[-1].lineno} if frames else {}),
    }


def main() -> None:
    request, descriptor = json.loads(sys.argv[1]), int(sys.argv[2])
    sys.argv[:] = [__file__]
    sys.modules["__main__"].__file__ = __file__  # Job code may expect a script, as there is in a step.
    # As in a step's process, so that `Cron` leaves its checks to the deploy.
    shared: Any = type(sys)("schedapp_attempt")
    shared.context, sys.modules["schedapp_attempt"] = None, shared
    distrust_old_bytecode("/")
    try:
        reply = evaluate(**request)
    except BaseException as error:
        reply = _failure(error)
    with open(descriptor, "w") as file:
        json.dump(reply, file)
    sys.stdout.flush()
    os._exit(0)  # The file may have left threads running.
