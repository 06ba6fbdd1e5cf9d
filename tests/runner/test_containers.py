"""Steps with an `image`, in real Podman. The image is made here from a static BusyBox, so nothing is pulled."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import django
import psutil
import pytest

from tests.runner.test_django_steps import Shop
from tests.support.installation import eventually, part_pid

pytestmark = pytest.mark.once

IMAGE = "localhost/schedapp-test"
# Few systems that run tests allow a container a network, or as many files and processes as Podman asks for.
CONTAINERS_CONF = """
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
pull_policy = "never"
tmp_dir = "{folder}/tmp"
"""


@pytest.fixture(scope="module")
def podman():
    for program in ("podman", "runc", "busybox", "catatonit"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if os.geteuid() != 0:
        pytest.skip("these containers need root for their limits")
    with tempfile.TemporaryDirectory(prefix="podman-") as name:  # Podman refuses long paths.
        folder, env = Path(name), {"CONTAINERS_CONF": f"{name}/conf", "CONTAINERS_STORAGE_CONF": f"{name}/storage"}
        (folder / "conf").write_text(CONTAINERS_CONF.format(folder=folder))
        (folder / "storage").write_text(f'[storage]\ndriver = "vfs"\nrunroot = "{name}/run"\ngraphroot = "{name}/all"')
        with tarfile.open(folder / "image.tar", "w", dereference=True) as image:
            image.add(shutil.which("busybox"), "bin/busybox")
            for applet in ("sh", "cat", "sleep", "id", "touch", "tail"):
                link = tarfile.TarInfo(f"bin/{applet}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                image.addfile(link)

        def run(*arguments):
            return subprocess.check_output(["podman", *arguments], env=os.environ | env, text=True)

        run.env = env
        run("import", "--quiet", folder / "image.tar", IMAGE)
        entry_point = ['--change=ENTRYPOINT ["/bin/sh", "-c"]', '--change=CMD ["echo its own"]']
        run("import", "--quiet", *entry_point, folder / "image.tar", f"{IMAGE}-program")
        yield run
        run("rm", "--all", "--force")


@pytest.fixture(scope="module")
def site(open_site, podman):
    with open_site("local", **podman.env) as opened:
        opened.up()
        yield opened


def test_a_shell_step_runs_in_its_image_with_its_inputs_user_and_mounts(site):
    site.installation.write("data/in.txt", "mounted")
    site.installation.write("box.env", "FROM_FILE=file")
    run = site.run(
        image=IMAGE,
        shell='test ! -e /usr && ! touch new && echo "$(cat in.txt) $(cat) $(id -u) $SCHEDAPP_INPUT_N $FROM_FILE'
        '|$ODD|$SERVER_PASSWORD$SCHEDAPP_HOME$CONTAINERS_CONF|"',
        mounts="data:/data:ro",
        workdir="/data",
        user="1234",
        stdin="typed",
        inputs={"n": 7},
        env_file="box.env",
        env_vars={"ODD": ' "a" #=é ', "PATH": "/bin", "CONTAINERS_STORAGE_CONF": "/is/not/for/podman"},
    )
    assert (run["state"], run["output"]) == ("succeeded", 'mounted typed 1234 7 file| "a" #=é ||')


def test_args_go_to_the_entry_point_of_the_image(site):
    image, args = f"{IMAGE}-program", ['echo "$0|$A|$SCHEDAPP_INPUT_N|$(cat)"', "a  $b"]
    given = site.run(image=image, args=args, env_vars={"A": "x"}, inputs={"n": 7}, stdin="typed")
    assert (given["output"], site.run(image=image, args=[])["output"]) == ("a  $b|x|7|typed", "its own")
    assert site.run(image=image, entrypoint="/bin/sh", args=[], stdin="echo read")["output"] == "read"


def test_stored_files_reach_a_container_unless_its_image_has_the_script(site):
    site.installation.write("box/go.sh", '#!/bin/sh\ntouch new && echo "$PWD $(cat box/*.txt)"').chmod(0o755)
    site.installation.write("box/in.txt", "included")
    site.installation.write("bin/id", "#!/bin/sh\necho stored").chmod(0o755)
    site.installation.deploy(f"""
        defaults: {{image: {IMAGE}, user: "1234"}}
        jobs:
          - {{name: included, shell: box/go.sh, include: box}}
          - {{name: named, shell: ./box/go.sh}}
          - {{name: in-image, shell: ./bin/id -u}}
    """)
    runs = [site.start_job(name) for name in ("included", "named", "in-image")]
    outputs = [site.ended(run)["output"].strip() for run in runs]
    assert outputs == ["/run/schedapp-files included", "/run/schedapp-files", "1234"]


def test_a_large_input_reaches_a_container(site):
    shell = 'echo ${#SCHEDAPP_INPUT_A} $(tail -c 3 "$SCHEDAPP_FILE_INPUT_A")'
    assert site.run(image=IMAGE, shell=shell, user="1234", inputs={"a": "x" * 200_000})["output"] == "200000 xxx"


def test_a_container_has_its_labels_limits_and_secrets_and_goes_when_cancelled(site, podman):
    secrets = {"TOKEN": "one-line-secret", "KEY": "first-secret-line\nsecond-secret-line"}
    for name, value in secrets.items():
        site.installation.cli("secrets", "set", name, input=value)
    name = site.deploy(
        image=IMAGE,
        shell="trap 'echo tidied; exit 1' TERM; echo $TOKEN ${#TOKEN} ${#KEY}; sleep 1000 & wait",
        secrets={name: name for name in secrets},
        labels={"team": "data"},
        resources={"cpu": 0.5, "memory": "64Mi"},
        triggers=[{"name": "t", "cron": "@once", "annotations": {"ticket": "a,b=c"}}],
    )
    run_id = eventually(lambda: site.api("GET", f"runs?job={name}")["items"])[0]["id"]
    masked, *lengths = site.printed(run_id)
    assert "secret" not in masked
    assert lengths == [str(len(value)) for value in secrets.values()]
    [shown] = json.loads(podman("inspect", *podman("ps", "--quiet").split()))
    assert shown["Config"]["Labels"].items() >= {"team": "data", "schedapp.run": str(run_id)}.items()
    assert shown["Config"]["Annotations"]["ticket"] == "a,b=c"
    assert (shown["HostConfig"]["Memory"], shown["HostConfig"]["NanoCpus"]) == (64 * 2**20, 500_000_000)
    commands = " ".join(word for p in psutil.process_iter(["cmdline"]) for word in p.info["cmdline"] or ())
    assert f"--name={shown['Name']}" in commands
    assert not any(line in commands for value in secrets.values() for line in value.split())
    site.cancel(run_id)
    run = site.ended(run_id)
    assert (run["state"], run["log"].split()[-1], podman("ps", "--all", "--quiet")) == ("cancelled", b"tidied", "")


def test_a_container_that_ignores_term_is_removed(site, podman):
    run_id = site.start(image=IMAGE, shell="trap '' TERM; echo ready; sleep 1000")
    site.printed(run_id)
    site.cancel(run_id)
    assert (site.ended(run_id)["state"], podman("ps", "--all", "--quiet")) == ("cancelled", "")


def test_the_reason_names_a_containers_memory_limit(site):
    assert "memory limit of 32M" in site.run(image=IMAGE, shell="tail /dev/zero", resources={"memory": "32M"})["reason"]


def test_a_python_step_runs_in_its_image_with_stored_code(site):
    # The image has no Python of its own, so this machine's is lent to it.
    lent = sorted({sys.base_prefix, "/usr", "/lib", "/lib64"})
    mounts = [f"{path}:{path}:ro" for path in lent if Path(path).exists()]
    python = {"image": IMAGE, "interpreter": os.path.realpath(sys.executable)}
    code = """
        import os, schedapp
        def run(n):
            print("inside")
            if n == 1:
                os._exit(3)
            return [10 // n, int(os.path.exists("/bin/busybox")), schedapp.ctx().run_id]
    """
    site.installation.write("code/boxed.py", code)
    job = python | {"python": "boxed:run", "mounts": [*mounts, "code:/app"], "workdir": "/app"}
    good, raising, exiting = (site.start(inputs={"n": n}, **job) for n in (5, 0, 1))
    run = site.ended(good)
    assert (run["output"], run["log"]) == ([2, 1, good], b"inside\n")
    assert "ZeroDivisionError" in site.ended(raising)["reason"]
    assert "exited with status 3 before the step returned" in site.ended(exiting)["reason"]

    code = f"""
        import os, schedapp
        env = schedapp.TaskEnvironment(name="boxed", mounts={mounts!r}, **{python!r})
        @env.task
        def parent():
            return int(os.path.islink("/bin/cat"))
    """
    site.installation.cli("deploy", "-f", site.installation.write("stored/tasks.py", code))
    [name] = [job["name"] for job in site.api("GET", "jobs")["items"] if "parent" in job["name"]]
    assert site.ended(site.start_job(name))["output"] == 1


def test_a_django_project_runs_in_place_in_its_image(site):
    Shop(site.installation, site.installation.folder / "site")
    packages = Path(django.__file__).parents[1]
    lent = sorted({sys.base_prefix, "/usr", "/lib", "/lib64", str(packages)})
    job = {"image": IMAGE, "interpreter": os.path.realpath(sys.executable), "env_vars": {"PYTHONPATH": str(packages)}}
    job["mounts"] = [*(f"{path}:{path}:ro" for path in lent if Path(path).exists()), "site:/app"]
    job |= {"workdir": "/app", "django_settings": "shop.settings"}
    good, failing = site.start(python="shop.jobs:places", **job), site.start(manage="do 1/0", **job)
    assert site.ended(good)["output"] == ["/app"] * 3
    assert site.ended(failing)["reason"] == "Exited with status 1: ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"image": "localhost/absent"}, "Could not start it in the image localhost/absent"),
        ({"image": IMAGE, "mounts": ["absent:/data"]}, "absent does not exist on this worker"),
    ],
)
def test_a_container_that_cannot_start_says_why(site, keys, reason):
    assert reason in site.run(shell="true", **keys)["reason"]


def test_a_container_outlives_its_worker_but_not_its_runner(site, podman):
    run_id = site.start(image=IMAGE, shell="echo ready; sleep 1000")
    site.printed(run_id)
    worker = psutil.Process(part_pid(site.process, "worker"))
    [runner] = worker.children()
    worker.kill()
    eventually(lambda: "Adopted" in site.process.log.read_text())
    assert (site.show(run_id)["state"], len(podman("ps", "--quiet").split())) == ("running", 1)
    adopter = psutil.Process(part_pid(site.process, "worker"))
    adopter.suspend()
    runner.kill()
    try:
        eventually(lambda: not podman("ps", "--all", "--quiet"))
    finally:
        adopter.resume()
    assert site.ended(run_id)["states"] == ["lost"]


def test_a_container_waits_for_its_background_or_says_what_it_ended(site):
    waited = site.start(image=IMAGE, shell="(sleep 0.5; echo finished) & exit 0")
    once_started = 'until [ "$(cat /proc/$!/comm)" = sleep ]; do :; done'
    stopped = site.start(image=IMAGE, shell=f"sleep 1000 & {once_started}; exit 4", background="stop")
    script = site.start(image=IMAGE, shell="#!/bin/busybox sh\nfalse\ncat", stdin="given")
    assert (site.ended(waited)["output"], site.ended(script)["output"]) == ("finished", "given")
    run = site.ended(stopped)
    assert (run["attempts"][0]["exit_code"], run["log"]) == (4, b"Ended what it left in the background: sleep.\n")


def test_without_an_engine_the_step_fails_and_does_not_run_on_the_host(open_site):
    with open_site("local", PATH="/nowhere") as site:
        site.up()
        run = site.run(image=IMAGE, shell="echo ran")
        assert (run["state"], run["log"]) == ("failed", b"")
        assert "neither Podman nor Docker is installed" in run["reason"]
