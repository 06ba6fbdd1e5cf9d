"""The wheel, built from a copy of the checkout by way of its sdist."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_source(source, to):
    """Leave out what using a checkout puts in it."""
    left_out = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "db.sqlite3*")
    return shutil.copytree(source, to, ignore=left_out)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = copy_source(ROOT, folder / "source")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))
