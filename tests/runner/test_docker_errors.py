"""Docker needs a daemon, so a script stands in for it here, and prints what Docker's own command does."""

import pytest

NOT_RUNNING = "Cannot connect to the Docker daemon at unix:///run/docker.sock. Is the docker daemon running?"
DENIED = "Error response from daemon: pull access denied for absent"
NO_PROGRAM = "Error response from daemon: OCI runtime create failed: no such file or directory: unknown."
CANCELLED = 'time="2027-01-01T00:00:00Z" level=error msg="error waiting for container: context canceled"'
OLD_HINT, NEW_HINT = "See 'docker run --help'.", "\nRun 'docker run --help' for more information"


@pytest.fixture
def docker(steps, monkeypatch):
    def install(script):
        path = steps.write("docker", f"#!/bin/sh\n{script}")
        path.chmod(0o755)
        monkeypatch.setenv("SCHEDAPP_CONTAINER_ENGINE", str(path))

    return install


@pytest.mark.parametrize(
    ("printed", "status", "error"),
    [
        (f"docker: {NOT_RUNNING}\n{OLD_HINT}", 125, NOT_RUNNING),
        (f"Unable to find image 'absent:latest' locally\ndocker: {DENIED}\n{NEW_HINT}", 125, DENIED),
        (f"docker: Mounts denied:\nThe path is not shared.\n{NEW_HINT}", 125, "Mounts denied: The path is not shared."),
        (f"docker: {NO_PROGRAM}\n{CANCELLED}", 127, NO_PROGRAM),
        (f"unknown flag: --odd\n{OLD_HINT}", 125, "unknown flag: --odd"),
        (f"unknown flag: --odd\n\nUsage:  docker run [OPTIONS] IMAGE\n{NEW_HINT}", 125, "unknown flag: --odd"),
        ("sh: 1: docker: not found", 127, None),
    ],
)
def test_the_reason_is_the_error_and_not_the_advice_after_it(steps, docker, printed, status, error):
    docker(f'[ "$1" = run ] && cat {steps.write("printed", printed)} >&2; exit {status}')
    done = steps.run(image="absent", shell="true")
    expected = f"Could not start it in the image absent. {error}" if error else f"Exited with status 127: {printed}"
    assert (" ".join(done.reason.split()), done.never_started) == (expected, bool(error))


@pytest.mark.parametrize(("option", "used"), [("--annotation map", "--annotation"), ("--attach list", "--label")])
def test_annotations_become_labels_where_docker_has_none(steps, docker, option, used):
    docker(f'if [ "$2" = --help ]; then echo "  {option}  Add"; else printf "%s\\n" "$@" | grep ticket=; fi')
    done = steps.run(image="any", shell="true", context={"annotations": {"ticket": "a,b"}})
    assert done.value == f"{used}=ticket=a,b"
