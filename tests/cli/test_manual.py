import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from typer.main import get_command

from schedapp.cli.commands import MODULE_OF
from schedapp.cli.main import make_app
from schedapp.spec.files.documents import Document
from schedapp.spec.files.schema import file_schema

ROOT = Path(__file__).parents[2]


def commands(group=None, words="schedapp"):
    for name, command in (group or get_command(make_app())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{words} {name}")
        elif not command.hidden:
            yield f"{words} {name}"


def test_the_manual_has_every_command_and_no_other():
    rows = re.findall(r"^\| `(schedapp(?: [a-z][a-z-]*)+)", (ROOT / "docs/reference/cli.md").read_text(), re.MULTILINE)
    assert set(rows) == set(commands())


def test_the_commands_in_the_guides_exist_and_take_their_options():
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    blocks = "".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", pages, re.MULTILINE | re.DOTALL))
    lines = re.findall(r"(?:^|\$ |\| |\$\()schedapp ([^#\n]*)", blocks, re.MULTILINE)
    assert lines
    app = get_command(make_app())
    for line in lines:
        command, words = app, line.split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= options, line


def test_each_command_starts_without_loading_the_others():
    everything = get_command(make_app()).commands.keys()
    for name in everything | MODULE_OF.keys():
        assert {name} <= get_command(make_app(MODULE_OF.get(name, name))).commands.keys() < everything


def test_the_help_lists_every_command_once_under_its_purpose(terminal):
    text = terminal("--help").out
    listed = re.findall(r"^  ([a-z][a-z-]*)  ", text, re.MULTILINE)
    assert sorted(listed) == sorted(get_command(make_app()).commands)
    assert re.search(r"Start schedapp:\n  up ", text)


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/definitions.schema.json").read_text())
    assert published == file_schema(), "run: schedapp schema > docs/definitions.schema.json"


SAMPLES = [*ROOT.glob("examples/basics/*.yaml"), *ROOT.glob("examples/loc/*"), *ROOT.glob("schedapp/cli/starters/*")]


@pytest.mark.parametrize("path", sorted(SAMPLES), ids=lambda path: path.name)
def test_the_schema_accepts_the_examples(path):
    Draft202012Validator(file_schema()).validate(Document.open(path).data())


def test_the_schema_accepts_every_file_in_the_docs():
    validator = Draft202012Validator(file_schema())
    pages = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    blocks = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    assert blocks
    assert [block for block in blocks if not validator.is_valid(Document("docs", block.encode()).data())] == []


@pytest.mark.parametrize(
    "data",
    [
        {"jobs": [{"name": "a", "shel": "x"}]},
        {"jobs": [{"name": "a", "shell": "x", "triggers": [{"name": "t", "every": 5, "missed": "never"}]}]},
        {"name": "s", "repeatInterval": {"type": "TimeUnit", "payload": {"count": 1}}},
        {"name": "j", "scheduleId": "s"},
    ],
)
def test_the_schema_rejects_slips(data):
    assert not Draft202012Validator(file_schema()).is_valid(data)
