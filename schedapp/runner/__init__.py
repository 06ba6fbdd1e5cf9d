"""Runs attempts in a process of its own, the runner, which knows no database and outlives its worker.

- In the worker, `prepare` turns a `Task` into a `Launch`, and `client` sends it to the runner.
- In the runner, `in_runner` starts the job, enforces its limits, and writes its log and outcome to the `spool`.
- In a Python step's own process, `child.py` and `in_step` call the function.
"""


def bridged(code: str) -> list[str]:
    """Return arguments that make any Python run `code` with this schedapp, and without importing from its folder."""
    return [
        "-c",
        f"import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; {code}",
        f"{__path__[0]}/bridge",
    ]
