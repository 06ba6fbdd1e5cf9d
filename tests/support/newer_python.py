"""Finds a Python for Django 6, which needs 3.12 or later. Run as a module, it fails if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def find_newer_python():
    """From SCHEDAPP_TEST_PYTHON, pyenv or uv. The oldest of pyenv's is the surest to have wheels for the pins."""
    candidates = [os.environ["SCHEDAPP_TEST_PYTHON"]] if os.environ.get("SCHEDAPP_TEST_PYTHON") else []
    if shutil.which("pyenv"):
        candidates += sorted(Path(_printed("pyenv", "root")).glob("versions/3.1[2-9].*/bin/python"))
    uv_find = [sys.executable, "-m", "uv", "python", "find"]
    return next(filter(None, (_printed(*uv_find, candidate) for candidate in [*candidates, ">=3.12"])), None)


def _printed(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


if __name__ == "__main__":
    sys.exit(0 if find_newer_python() else 1)
