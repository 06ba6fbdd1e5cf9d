"""Installed outside the checkout, `schedapp up` has its templates and static files."""

import re
import shutil
import site
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.installation import Installation
from tests.support.wheel import ROOT, copy_source, run

pytestmark = [pytest.mark.once, pytest.mark.long]


@pytest.fixture
def git_url(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    source = copy_source(ROOT, tmp_path / "source")
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.com"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Everything"]):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", ["wheel", "git_url"])
def test_up_works_from_an_installed_package(package, request, tmp_path):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # Dependencies are borrowed. A plain path does not bring the checkout's own editable install along.
    libraries = next(environment.glob("lib/*/site-packages"))
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    install = ["install", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(environment / "bin/python", "-m", "pip", *install, request.getfixturevalue(package), cwd=environment)

    installation = Installation(tmp_path, SCHEDAPP_DATABASE_URL="")
    found = run(environment / "bin/python", "-c", "import schedapp; print(schedapp.__file__)", cwd=tmp_path)
    assert Path(found.strip()).is_relative_to(environment)
    installation.command = [environment / "bin/schedapp"]
    try:
        installation.up("--demo")
        with httpx.Client(base_url=installation.url, trust_env=False, timeout=60) as client:
            for page in ("/login/", "/api/v1/docs"):
                assets = re.findall(r'"(/static/[^"]+)"', client.get(page, follow_redirects=True).text)
                assert any(".css" in asset for asset in assets)
                assert {client.get(asset).status_code for asset in assets} == {200}
        installation.deploy("jobs: [{name: job, python: 'platform:python_version'}]")
        installation.cli("run", "job", "--wait")
    finally:
        installation.close()


def test_the_pins_are_names_and_versions_only():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    assert lines and all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
