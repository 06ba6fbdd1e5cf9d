"""Reads Kubernetes CronJobs into jobs. `schedule` has their times, and `containers` what they run."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from schedapp.importers.files import InputFile
from schedapp.importers.job_keys import duration, external_job, named_triggers
from schedapp.importers.kubernetes.containers import CannotRunHere, Containers, Objects
from schedapp.importers.kubernetes.schedule import schedule_keys
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported, filled
from schedapp.importers.yaml_lines import BadValue, Node, documents_in

_OVERLAPS = {"Allow": "allow", "Forbid": "skip", "Replace": "replace"}
_DEFAULT_RETRIES = 6
_TEMPLATE = "this is a template; render it first, as in: helm template . | schedapp import kubernetes -"
# What changes nothing about a run: housekeeping, and the defaults that `kubectl get` fills in.
_HARMLESS = {
    **dict.fromkeys(["successfulJobsHistoryLimit", "failedJobsHistoryLimit", "ttlSecondsAfterFinished"], ...),
    **dict.fromkeys(["metadata", "restartPolicy", "terminationMessagePath", "terminationMessagePolicy"], ...),
    "imagePullPolicy": "IfNotPresent",
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "automountServiceAccountToken": False,
    "completions": 1,
    "parallelism": 1,
}


def read_manifests(found: Imported, files: list[InputFile], options: ImportOptions, now: datetime) -> None:
    objects: Objects = {}
    cron_jobs = []
    for file in files:
        for document in documents_in(found, file, _TEMPLATE):
            try:
                for kind, item in _objects_in(document):
                    if kind == "CronJob":
                        cron_jobs.append(item)
                    elif kind in ("ConfigMap", "Secret"):
                        objects[kind, _namespace(item), item["metadata"]["name"].text()] = item
            except BadValue as error:
                found.refuse(error.place, str(error))
    for cron_job in cron_jobs:
        try:
            _read_cron_job(found, cron_job, objects, options)
        except BadValue as error:
            found.refuse(error.place, str(error))
        except CannotRunHere as error:
            found.leave_out(error.place, str(error))


def _objects_in(node: Node, listed_kind: str = "") -> Iterator[tuple[str, Node]]:
    """The items of the API's own lists, such as a CronJobList, do not repeat their kind."""
    if isinstance(node.value, dict):
        if (kind := node["kind"].text() or listed_kind).endswith("List"):
            for item in node["items"]:
                yield from _objects_in(item, kind.removesuffix("List"))
        else:
            yield kind, node


def _namespace(item: Node) -> str:
    return item["metadata"]["namespace"].text() or "default"


def _read_cron_job(found: Imported, cron_job: Node, objects: Objects, options: ImportOptions) -> None:
    metadata, spec, namespace = cron_job["metadata"], cron_job["spec"], _namespace(cron_job)
    if not spec["schedule"]:
        found.leave_out(cron_job.place, "it has no schedule; if it is a patch, import what kubectl kustomize prints")
        return
    place = spec["schedule"].place
    if "{{" in str(spec["schedule"].value) + str(metadata["name"].value):
        found.leave_out(place, _TEMPLATE)
        return
    if not (name := metadata["name"].text()):
        raise BadValue(metadata["name"], "given")
    try:
        schedule = schedule_keys(spec["schedule"].text(), spec["timeZone"].text() or str(options.timezone))
    except ValueError as error:
        found.refuse(place, str(error))
        return
    if not (overlap := _OVERLAPS.get(spec["concurrencyPolicy"].text() or "Allow")):
        raise BadValue(spec["concurrencyPolicy"], "Allow, Forbid or Replace")
    policies = filled({"overlap": overlap, "max_late": duration(spec["startingDeadlineSeconds"].number())})
    paused = spec["suspend"].flag() or options.paused
    job = {
        "name": name if namespace == "default" else f"{namespace}.{name}",
        "description": metadata["annotations"]["kubernetes.io/description"].text(),
        "labels": {key: metadata["labels"][key].text() for key in metadata["labels"].mapping()},
        "triggers": named_triggers("schedule", [schedule | policies], paused=paused),
    }
    if options.external:
        found.add(place, external_job(job))
    else:
        work = _work(found, spec, Containers(found, objects, namespace))
        triggers = job.pop("triggers")
        found.add(place, job | work | {"queue": options.queue, "triggers": triggers})


def _work(found: Imported, spec: Node, containers: Containers) -> dict[str, Any]:
    """Return the job's keys for what the CronJob runs."""
    job = spec["jobTemplate"]["spec"]
    pod = job["template"]["spec"]
    steps = containers.steps_of(pod)
    if (retries := job["backoffLimit"].number()) is None:
        retries = _DEFAULT_RETRIES
    limits = {
        "run_timeout": duration(job["activeDeadlineSeconds"].number()),
        "timeout": duration(pod["activeDeadlineSeconds"].number()),
        **({"retries": retries, "retry_delay": "10s"} if retries else {}),
    }
    parts = [spec, spec["jobTemplate"], job, job["template"], pod, pod["securityContext"], *containers.parts]
    unread = [(node.key, node.line) for part in parts for node in part.unread(_HARMLESS)]
    found.warn_of_keys(spec.file.name, unread)
    return steps | limits
