"""Where a step with stored files starts, and which version of them it runs."""

import os

import pytest

GONE = "/no/such/folder"


@pytest.fixture
def version(steps):
    def make(name, script="", **others):
        steps.write(f"{name}/run.sh", f"#!/bin/sh\n{script}\necho {name}\n").chmod(0o755)
        for other, text in others.items():
            steps.write(f"{name}/{other}", text)
        return steps.folder / name

    return make


def test_a_step_without_include_uses_its_files_folder_while_its_scripts_are_there(steps, version):
    original = steps.write("run.sh", "#!/bin/sh\necho edited > out; cat out")
    original.chmod(0o755)
    assert steps.run(shell="./run.sh", files=version("v1")).value == "edited"
    assert (steps.folder / "out").exists()
    assert steps.run(shell="./run.sh", files=steps.folder / "v1", include="run.sh").value == "v1"
    original.unlink()
    assert steps.run(shell="./run.sh", files=steps.folder / "v1").value == "v1"


def test_what_a_job_writes_outlasts_a_deploy_and_what_was_stored_does_not(steps, version):
    first, second = version("v1", old="x"), version("v2")
    for _ in range(2):
        assert steps.run(shell="./run.sh >> seen; rm run.sh", folder=GONE, files=first).state == "succeeded"
    assert steps.run(shell="./run.sh >> seen; echo $(cat seen) *", folder=GONE, files=second).value == (
        "v1 v1 v2 run.sh seen"
    )


def test_two_versions_that_run_at_once_each_have_their_own_files(steps, version):
    shell = "touch seen; echo ready; until [ -s seen ]; do sleep 0.02; done; echo $(cat seen) $(./run.sh)"
    older = steps.start(shell=shell, folder=GONE, files=version("v1"))
    steps.printed(older)
    assert steps.run(shell="./run.sh >> seen", folder=GONE, files=version("v2")).state == "succeeded"
    assert steps.wait(older).value == "v2 v1"


def test_what_was_not_stored_is_still_found_beside_the_file(steps, version):
    steps.write(".env", "WHO=me")
    steps.write("tools/shell", '#!/bin/sh\nexec /bin/sh "$@"').chmod(0o755)
    keys = {"include": "run.sh", "files": version("v1", **{"sub/a": "inner"})}
    assert steps.run(shell="echo $WHO $(./run.sh)", env_file=".env", interpreter="tools/shell", **keys).value == "me v1"
    assert steps.run(shell="cat a", workdir="sub", **keys).value == "inner"
    assert steps.run(shell='echo $PWD $("$SCHEDAPP_STORED_FILES/run.sh")', workdir="/usr", **keys).value == "/usr v1"
    assert "workdir sup is neither" in steps.run(shell="true", workdir="sup", **keys).reason


def test_a_python_step_starts_among_its_stored_files(steps, version):
    code = steps.write("code/work.py", "def run(): return open('query').read()").parent
    keys = {"include": "query", "files": version("v1", query="select")}
    assert steps.run(python="work:run", stored=code, **keys).value == "select"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_gets_a_copy_of_their_own(steps, version):
    ended = steps.run(shell="touch new && ./run.sh", user="nobody", folder=GONE, files=version("v1"))
    assert ended.value == "v1"
