"""Runs attempts in a process of its own, the runner, which knows no database and outlives its worker.

- In the worker, `prepare` turns a `Task` into a `Launch`, and `client` sends it to the runner.
- In the runner, `in_runner` starts the job, enforces its limits, and writes its log and outcome to the `spool`.
- In a Python step's own process, `child.py` and `in_step` call the function.
"""
