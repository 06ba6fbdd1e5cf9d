"""The manual's examples work, and it names only things that exist."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from schedapp.spec.base import keys_of
from schedapp.spec.definitions import Defaults, Definitions
from schedapp.spec.job import JobSpec
from schedapp.spec.step import StepSpec
from schedapp.spec.trigger import TriggerSpec
from tests.support.installation import eventually
from tests.support.servers import free_port

ROOT = Path(__file__).parent.parent
TOP_PAGES = sorted(ROOT.glob("*.md"))
PAGES = [*TOP_PAGES, *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        if page.name != "CONTRIBUTING.md"  # Its examples are fragments of the source.
        for number, block in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S), 1)
    ]


@pytest.mark.once
@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_yaml_example_deploys(installation, text):
    for team in set(re.findall(r"^ +team: (\w+)", text, re.M)):
        installation.cli("teams", "create", team)
    assert "would create" in installation.deploy(text, "--dry-run").stdout.lower()


@pytest.mark.parametrize("code", blocks("python"))
def test_each_python_example_runs(tmp_path, code):
    (tmp_path / "example.py").write_text(code)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", TOP_PAGES, ids=lambda page: page.stem)
def test_links_outside_the_manual_lead_somewhere(page):
    """MkDocs checks the links under docs/, but does not read these pages."""
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_index_lists_every_page():
    linked = re.findall(r"\(([\w/-]+\.md)", (ROOT / "docs/index.md").read_text())
    assert {ROOT / "docs" / name for name in [*linked, "index.md"]} == set(ROOT.glob("docs/**/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_files_that_a_page_names_exist(page):
    for name in re.findall(r"`((?:examples|deploy|schedapp|tests)/[\w./-]+)`", page.read_text()):
        assert (ROOT / name).exists(), name


def test_the_reference_names_every_key():
    reference = "".join((ROOT / f"docs/reference/{name}.md").read_text() for name in ("definitions", "schedules"))
    keys = {key for spec in (Definitions, Defaults, JobSpec, StepSpec, TriggerSpec) for key in keys_of(spec)}
    assert {key for key in keys if f"`{key}`" not in reference and f"`{key}:" not in reference} == set()


def test_the_architecture_page_names_real_files():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/explanation/architecture.md").read_text()):
        assert (ROOT / "schedapp" / name).exists(), name


def without_numbers(text):
    return re.sub(r"\d+", "0", text)


@pytest.mark.once
def test_the_tutorial_prints_what_it_shows(installation):
    """Types its commands into one shell beside a running `up`. Numbers can differ, and `...` stands for any lines."""
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    shutil.copytree(ROOT / "examples/tutorial", installation.folder, dirs_exist_ok=True)
    jobs = installation.folder / "jobs.yaml"
    assert f"```yaml\n{jobs.read_text()}```" in tutorial
    jobs.write_text(jobs.read_text().replace("every: 15s", "every: 2s"))
    transcript = "".join(re.findall(r"^```console\n(.*?)^```", tutorial, re.M | re.S)).replace("9000", str(free_port()))
    steps = [step.splitlines() for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]]
    assert steps

    installation.up()
    screen = installation.folder / "screen.txt"
    env = installation.env | {"PATH": f"{Path(sys.executable).parent}:{installation.env['PATH']}", "TZ": "UTC"}
    with screen.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=installation.folder,
            env=env,
            text=True,
            start_new_session=True,
        )
    installation.processes.append(shell)

    shown = []

    def has_printed_all():
        assert shell.poll() is None, screen.read_text()
        printed = iter(without_numbers(screen.read_text()).splitlines())
        return all(without_numbers(line) in printed for line in shown)

    for command, *lines in steps:
        print(command, file=shell.stdin, flush=True)
        shown += [line for line in lines if line != "..."]
        eventually(has_printed_all)
    shell.stdin.close()
    assert shell.wait() == 0, screen.read_text()
