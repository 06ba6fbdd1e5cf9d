import json

import pytest
import yaml

from tests.importers.support import EXAMPLES, fires, first_step, notices, read_as

CONTAINER = {"name": "work", "image": "busybox", "command": ["true"]}


def cron_job(container=(), pod=(), name="work", **spec):
    template = {"spec": {"containers": [CONTAINER | dict(container)], **dict(pod)}}
    spec = {"schedule": "0 9 * * *", "jobTemplate": {"spec": {"template": template}}} | spec
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def read(*objects, **options):
    return read_as("kubernetes", yaml.safe_dump_all(objects, sort_keys=False), **options)


def test_a_cron_job_keeps_its_behaviour_and_the_rest_is_named_by_line():
    found = read_as("kubernetes", (EXAMPLES / "cronjobs.yaml").read_text())
    clock = {"cron": "30 2 * * *", "timezone": "Europe/Berlin", "on_gap": "skip", "on_repeat": "both"}
    assert found.jobs == [
        {
            "name": "shop.report",
            "labels": {"app": "shop"},
            "image": "busybox:1.36",
            "entrypoint": "echo",
            "args": ["Report for eu"],
            "env_vars": {"REGION": "eu"},
            "secrets": {"DATABASE_PASSWORD": "shop.database.password"},
            "resources": {"cpu": "500m", "memory": "256Mi"},
            "run_timeout": "30m",
            "retries": 2,
            "retry_delay": "10s",
            "triggers": [{"name": "schedule", **clock, "overlap": "skip", "max_late": "5m"}],
        }
    ]
    assert "not carried over: serviceAccountName (line 24), requests (line 36)" in notices(found)


# The times are those of robfig/cron 3.0.1, the library in Kubernetes' controller.
@pytest.mark.parametrize(
    ("schedule", "after", "expected"),
    [
        ("0 0 */10 * 1", "2027-01-01 00:00", ["01-04 00:00", "01-11 00:00", "01-18 00:00", "01-21 00:00"]),
        ("0 0 5 * */3", "2027-01-01 00:00", ["01-02 00:00", "01-03 00:00", "01-05 00:00"]),
        ("0 0 1,* * MON", "2027-01-01 00:00", ["01-04 00:00", "01-11 00:00"]),
        ("0 0 19/4 * *,2/4", "2027-01-01 00:00", ["01-19 00:00", "01-23 00:00"]),
        ("? 0 ? * 1/3", "2027-01-01 00:58", ["01-04 00:00"]),
        ("CRON_TZ=Europe/Berlin 30 2 * * *", "2027-03-27 00:00", ["03-27 01:30", "03-29 00:30"]),
        ("TZ=Europe/Berlin 30 2 * * *", "2027-10-31 00:00", ["10-31 00:30", "10-31 01:30", "11-01 01:30"]),
        ("@weekly", "2027-01-01 00:00", ["01-03 00:00"]),
    ],
)
def test_it_fires_when_kubernetes_does(schedule, after, expected):
    [job] = read(cron_job(schedule=schedule), external=True).jobs
    assert fires(job, after, len(expected)) == expected


@pytest.mark.parametrize(
    "schedule", ["0 0 * * 7", "0 0 L * *", "0 0 0 * * ?", "@reboot", "0 0 30 2 *", "TZ=Mars @daily"]
)
def test_a_schedule_that_kubernetes_never_runs_is_left_out(schedule):
    found = read(cron_job(schedule=schedule), cron_job(name="sound"))
    assert [job["name"] for job in found.jobs] == ["sound"]
    assert notices(found).startswith("line 6: not imported: ")


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_a_list_from_kubectl_gives_no_notice_of_the_defaults_that_it_fills_in(write):
    pod = {"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "securityContext": {}}
    item = cron_job({"resources": {}}, pod, suspend=True, failedJobsHistoryLimit=1) | {"status": {"active": [1]}}
    found = read_as(None, write({"apiVersion": "v1", "kind": "List", "items": [item]}))
    [job] = found.jobs
    assert (found.notices, job["retries"]) == ([], 6)
    assert (job["triggers"][0]["auto_activate"], job["triggers"][0]["overlap"]) == (False, "allow")


def test_the_command_gets_the_arguments_that_kubernetes_gives_it(steps):
    env = [{"name": "A", "value": "x  *"}, {"name": "B", "value": "$(A)/$(LATER)"}, {"name": "LATER", "value": 1}]
    container = {"command": ["printf", "%s|"], "args": ["$(B)", "$$(A)", "$A", "it's; `id`", ""], "env": env}
    # The second needs a variable that only a shell can fill in.
    secret = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}}
    with_secret = container | {"env": [*env, secret, {"name": "URL", "value": "$(KEY)@host"}]}
    direct, in_shell = read(cron_job(container), cron_job(with_secret)).jobs
    assert (direct["entrypoint"], direct["args"]) == (
        "printf",
        ["%s|", "x  */$(LATER)", "$(A)", "$A", "it's; `id`", ""],
    )
    del in_shell["image"], in_shell["secrets"]
    assert steps.run(**first_step(in_shell)).value == "x  */$(LATER)|$(A)|$A|it's; `id`||"


def test_init_containers_come_first_and_a_sidecar_is_named():
    first = [CONTAINER | keys for keys in ({"name": "one"}, {"name": "db", "restartPolicy": "Always"}, {"name": "two"})]
    found = read(cron_job(pod={"initContainers": first}))
    [job] = found.jobs
    assert [(step["name"], step.get("needs")) for step in job["steps"]] == [
        ("one", None),
        ("two", ["one"]),
        ("work", ["two"]),
    ]
    assert "not carried over: the sidecar db" in notices(found)


def test_without_a_command_it_runs_its_entry_point():
    secret = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}}
    env = [{"name": "A", "value": "x"}, {"name": "B", "value": "$(A)y"}, secret]
    given = (None, ["/data", "$(B) $$(A) $(C)", ""], ["$(KEY)"])
    found = read(*(cron_job({"command": None, "args": args, "env": env}) for args in given))
    assert [first_step(job)["args"] for job in found.jobs] == [[], ["/data", "xy $(A) $(C)", ""]]
    assert "not imported: only a shell can put a Secret into $(NAME)" in notices(found)


@pytest.mark.parametrize("external", [False, True])
def test_no_secret_reaches_a_notice_and_a_secret_object_is_never_copied(external):
    secret = {"kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"API": "stored-value"}}
    env = [{"name": "PASSWORD", "value": "typed-value"}, {"name": "A=typed-value"}]
    container = {"env": env, "envFrom": [{"secretRef": {"name": "keys"}}], "args": ["--token=typed-value"]}
    found = read(
        secret, cron_job(container, {"hostname": "typed-value"}), cron_job({"env": "typed-value"}), external=external
    )
    assert "-value" not in notices(found) and "stored-value" not in found.as_yaml()
    if external:
        assert "-value" not in found.as_yaml()
    else:
        assert found.jobs[0]["secrets"] == {"API": "keys.API"}
        assert "PASSWORD looks like it holds a password" in notices(found)


def test_a_folder_is_read_past_a_template_and_finds_a_config_map_in_another_file(tmp_path):
    (tmp_path / "chart.yaml").write_text("kind: CronJob\nmetadata:\n  name: {{ .Values.name }}\n{{- end }}\n")
    (tmp_path / "config.yml").write_text("kind: ConfigMap\nmetadata: {name: shared}\ndata: {A: 010}\n")
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(cron_job({"envFrom": [{"configMapRef": {"name": "shared"}}]})))
    found = read_as("kubernetes", tmp_path)
    assert [job["env_vars"] for job in found.jobs] == [{"A": "010"}]
    assert "chart.yaml, line 3: not imported: this is a template" in notices(found)
