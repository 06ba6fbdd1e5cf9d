"""The tests do not run the files under deploy/, so this at least keeps their commands true."""

import json
import re
from pathlib import Path

import typer
import yaml

from schedapp.cli.main import make_app

DEPLOY = Path(__file__).parents[1] / "deploy"


def test_each_deployment_file_runs_a_valid_command():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    commands = [
        json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1]),
        *(service["command"] for service in services if "build" in service),
        *(re.search(r"bin/schedapp (.*)", unit.read_text())[1].split() for unit in DEPLOY.glob("systemd/*.service")),
    ]
    assert {name for name, *_ in commands} == {"up", "web", "scheduler", "worker"}
    for name, *options in commands:
        typer.main.get_command(make_app()).commands[name].make_context(name, options)
