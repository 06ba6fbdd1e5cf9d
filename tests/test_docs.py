"""The manual's examples work, and it names only things that exist."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from schedapp.spec.base import keys_of
from schedapp.spec.definitions import Defaults, Definitions
from schedapp.spec.job import JobSpec
from schedapp.spec.step import StepSpec
from schedapp.spec.trigger import TriggerSpec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S), 1)
    ]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_yaml_example_deploys(installation, text):
    assert "would create" in installation.deploy(text, "--dry-run").stdout.lower()


@pytest.mark.parametrize("code", blocks("python"))
def test_each_python_example_runs(tmp_path, code):
    (tmp_path / "example.py").write_text(code)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    assert {page.name for page in PAGES[1:]} <= set(re.findall(r"\(docs/(?:\w+/)?([\w-]+\.md)", PAGES[0].read_text()))


def test_the_reference_names_every_key():
    reference = "".join((ROOT / f"docs/reference/{name}.md").read_text() for name in ("definitions", "schedules"))
    keys = {key for spec in (Definitions, Defaults, JobSpec, StepSpec, TriggerSpec) for key in keys_of(spec)}
    assert {key for key in keys if f"`{key}`" not in reference and f"`{key}:" not in reference} == set()


def test_the_architecture_page_names_real_files():
    for name in re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/explanation/architecture.md").read_text()):
        assert list(ROOT.glob(f"schedapp/**/{name}")), name
