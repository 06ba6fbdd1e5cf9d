"""The examples in CONTRIBUTING.md work when they are applied to a copy of the source."""

import os
import re
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

ROOT = Path(__file__).parent.parent


@pytest.fixture
def follow(installation):
    """`follow(title)` makes the installation run a source with that section's diffs, and returns the changed files."""

    def follow(title):
        source = installation.folder / "source"
        shutil.copytree(ROOT / "schedapp", source / "schedapp")
        installation.env["PYTHONPATH"] = str(source)
        section = (ROOT / "CONTRIBUTING.md").read_text().split(f"## {title}\n")[1].split("\n## ")[0]
        changed = set()
        for item in re.split(r"^\d\. ", section, flags=re.M)[1:]:
            path = source / re.search(r"`(schedapp/.*?)`", item)[1]
            for diff in re.findall(r"```diff\n(.*?) *```", item, re.S):
                lines = [line.removeprefix("   ") for line in diff.splitlines(keepends=True)]
                old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
                assert path.read_text().count(old) == 1, f"{path.name} no longer has exactly one of: {old}"
                path.write_text(path.read_text().replace(old, new))
                changed.add(path)
        return changed

    return follow


@pytest.fixture
def run(installation):
    return lambda: installation.cli("run", "job", "--wait").stdout


def test_a_kind_of_step_takes_three_files(follow, installation, run, sign_in):
    assert len(follow("Add a kind of step")) == 3
    installation.deploy("""
        jobs:
          - name: job
            steps: [{name: first, say: it's $HOME}, {name: second, needs: first, shell: "true"}]
    """)
    installation.up()
    assert run() == "[first] it's $HOME\n"

    page = sign_in(installation, "editor")
    page.goto(f"{installation.url}/jobs/job/")
    assert "say: it's $HOME" in page.text_content("main")
    page.goto(f"{installation.url}/runs/1/?step=first")
    page.get_by_text("it's $HOME").first.wait_for()

    page.goto(f"{installation.url}/jobs/job/edit/")
    assert page.input_value("[name='step0.say']") == "it's $HOME"
    page.fill("[name='step0.say']", "one")
    assert page.is_hidden("[name='step1.say']")
    page.get_by_role("group", name="Step 2").get_by_role("radio", name="Say").check()
    page.fill("[name='step1.say']", "two")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/jobs/job/")
    assert run() == "[first] one\n[second] two\n"


def test_a_field_is_checked_used_and_edited(follow, installation, run, sign_in):
    follow("Add a field")
    wrong = installation.write("wrong.yaml", "jobs: [{name: job, http: 'http://127.0.0.1/', nice: 3}]")
    assert "no effect" in installation.cli("deploy", "-f", wrong, status=None).stderr
    installation.deploy("jobs: [{name: job, shell: nice, nice: 3}]")
    installation.up()
    assert int(run()) == min(os.nice(0) + 3, 19)

    page = sign_in(installation, "editor")
    page.goto(f"{installation.url}/jobs/job/edit/")
    page.get_by_text("Inputs, environment, window, pool and cache").click()
    page.get_by_label("Niceness").fill("5")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/jobs/job/")
    assert int(run()) == min(os.nice(0) + 5, 19)
