"""Chains, teams, external jobs, imports, events and bulk actions, each through the interfaces that offer it."""

import json
import time
from functools import partial

from benchmarks.scale.driving import deploy, show_times, signed_in, timed
from benchmarks.scale.history import fleet, wait_for_summaries, write_history
from benchmarks.scale.pages import Address

ROUNDS = 3
_AS_EVENTS = """UPDATE schedapp_run SET kind = 'event', on_schedule = NULL
    WHERE trigger_id IN (SELECT trigger_id FROM schedapp_follow)"""


def features(site, options):
    for team in ("ours", "theirs"):
        site.cli("teams", "create", team, "--shared-workers", "--yes")
    deploy(site, "fleet", _chains(options.size))
    write_history(site, options.size, 25 * options.size)
    site.query(_AS_EVENTS)
    site.up()
    wait_for_summaries(site)
    admin, member = signed_in(site), signed_in(site, "member", "none")
    site.cli("teams", "grant", "ours", "member", "--role", "editor")
    for part in (_looking_ahead, _fan_out, _files, _imports):
        part(site, admin, options.size)
    _as_a_member(member)
    _retrying(site, options.size)


def _chains(size):
    """Of every five jobs, one has no link and four make a chain with a deadline. Two teams take turns to own them."""
    jobs = fleet(size)
    for number, job in enumerate(jobs[5:], 5):
        job["team"] = "ours" if number // 5 % 2 else "theirs"
        if number % 5 > 1:
            deadline = {"deadline": "6h"} if number % 5 == 4 else {}
            job["triggers"] = [{"name": "t", "after": f"job-{number - 1}", **deadline}]
    return jobs


def _show(client, *addresses, who=""):
    for address in addresses:
        show_times(who + address.path, [timed(address.fetch, client, number) for number in range(ROUNDS)])


def _show_commands(site, *commands):
    for command in commands:
        show_times(f"schedapp {command}", [timed(site.cli, *command.split()) for _ in range(ROUNDS)])


def _looking_ahead(site, client, size):
    [(last,)] = site.query(
        "SELECT t.id FROM schedapp_trigger t, schedapp_job j WHERE j.id = job_id AND j.name = 'job-9'"
    )
    _show(
        client,
        Address("/", "job-"),
        Address("/calendar/", "Busiest minutes"),
        Address("/calendar/?view=agenda", "job-"),
        Address("/map/?job=job-9", "job-6"),
        Address("/jobs/job-9/", "job-8"),
        Address(f"/triggers/{last}/estimate/", "Usually", is_live=True),
        Address("/api/v1/dependencies", "job-"),
        Address("/api/v1/jobs/job-9/triggers/t/estimate", "Usually"),
        Address("/api/v1/overview", "failing"),
        Address("/api/v1/metrics", "schedapp_triggers"),
    )
    _show_commands(
        site,
        "estimate job-9/t",
        "triggers pause job-6/t --dry-run",
        "maintenance start --until 12h --dry-run",
        "problems",
        "jobs trends job-9",
    )


def _fan_out(site, client, size):
    steps = [
        {"name": "list", "shell": f"echo [$(seq -s, {size})]"},
        {"name": "each", "for_each": "list", "shell": "true"},
    ]
    deploy(site, "fan-out", [{"name": "fan-out", "steps": steps}])
    print(f"running a fan-out of {size:,}: {timed(site.cli, 'run', 'fan-out', '--wait'):.1f} s")
    run = site.json("runs", "list", "--job", "fan-out")[0]["id"]
    _show(client, Address(f"/runs/{run}/", "each"), Address(f"/api/v1/runs/{run}", "each"))
    _show_commands(site, f"runs items {run}")


def _files(site, client, size):
    (folder := site.folder / "incoming").mkdir()
    trigger = {"name": "t", "files": {"pattern": f"{folder}/*.csv", "stable_for": 1}, "overlap": "allow"}
    deploy(site, "files", [{"name": "files", "shell": "true", "triggers": [trigger]}])
    time.sleep(10)  # Files that are there at the first look wait for a decision.
    began = time.monotonic()
    for number in range(size):
        (folder / f"{number}.csv").write_text("1")
    done = "SELECT count(*) FROM schedapp_run r, schedapp_job j WHERE j.id = job_id AND name = 'files' AND {}"
    while site.query(done.format("state = 'succeeded'")) != [(size,)]:
        time.sleep(0.5)
    print(f"{size:,} new files, until each one's run has ended: {time.monotonic() - began:.1f} s")


def _imports(site, client, size):
    crons = [job["triggers"][0]["cron"] for job in fleet(size + 1)[1:]]
    crontab = site.write("crontab", "".join(f"{cron} /opt/task-{n}\n" for n, cron in enumerate(crons)))
    site.write("manifests.yaml", "\n---\n".join(json.dumps(_cron_job(n, cron)) for n, cron in enumerate(crons)))
    _show_commands(site, "import crontab crontab --tz UTC", "import kubernetes manifests.yaml")
    check = partial(site.cli, "check", "crontab", "--tz", "Europe/Paris", status=1)
    show_times("schedapp check crontab", [timed(check) for _ in range(ROUNDS)])
    pasted = {"text": [crontab.read_text()], "timezone": ["UTC"], "mode": ["paused"]}
    _show(client, Address("/import/", "task-1", form=pasted))
    site.write("external.yaml", site.cli("import", "crontab", "crontab", "--tz", "UTC", "--external").stdout)
    print(f"deploying them as external jobs: {timed(site.cli, 'deploy', '-f', 'external.yaml', '--yes'):.1f} s")
    _show(client, Address("/", "job-"), Address("/triggers/?q=task", "task-"), who="with those, ")


def _cron_job(number, cron):
    pod = {"containers": [{"name": "main", "image": "busybox", "args": ["echo", str(number)]}]}
    spec = {"schedule": cron, "timeZone": "Europe/Paris", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": f"pod-{number}"}, "spec": spec}


def _as_a_member(client):
    lists = ("/", "/jobs/?team=mine", "/triggers/?team=mine", "/runs/", "/runs/?team=mine", "/search/?q=job-9")
    addresses = [Address(path, "job-") for path in (*lists, "/jobs/job-9/", "/jobs/job-14/", "/api/v1/runs")]
    _show(client, *addresses, Address("/calendar/?team=mine", "Busiest minutes"), who="as a team's member, ")


def _retrying(site, size):
    failed = len(site.json("runs", "list", "--state", "failed", "--limit", size))
    print(f"retrying {failed:,} runs: {timed(site.cli, 'runs', 'retry', '--state', 'failed', '--yes'):.1f} s")
