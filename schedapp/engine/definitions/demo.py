"""A few jobs that really run, so that a newcomer has something to look at. No run is made up."""

from datetime import datetime
from pathlib import Path

from schedapp.engine.access import Actor
from schedapp.engine.definitions.demo_figures import GROWING, SLOWED, add_sample_figures, remove_figures
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.transactions import write_transaction
from schedapp.models import Job, Run, Trigger
from schedapp.models.fields import to_micros
from schedapp.spec.definitions import DefinitionFile, Definitions
from schedapp.spec.files.documents import Document

SOURCE = "schedapp demo"
_STARTED_AT_ONCE = ("orders-pipeline", "partner-feed-import", SLOWED, GROWING)  # Or the first minutes would be dull.


def load_demo(actor: Actor, now: datetime) -> DeployResult:
    """Repeating it changes nothing. A job of the user's own with one of the demo's names is left alone."""
    written = Document(SOURCE, Path(__file__).with_suffix(".yaml").read_bytes()).data()
    with write_transaction():
        # Deleted jobs count too, since deploying such a name would add the demo's runs to their history.
        taken = Job.objects.filter(name__in=[job["name"] for job in written["jobs"]]).exclude(source=SOURCE)
        names = set(taken.values_list("name", flat=True))
        for job in written["jobs"]:  # Nor does the demo follow such a job.
            if any(trigger.get("after") in names for trigger in job["triggers"]):
                names.add(job["name"])
        is_new = not is_demo_loaded()
        jobs = [job for job in written["jobs"] if job["name"] not in names]
        quicker = [job | {"shell": "sleep 7"} for job in jobs if job["name"] == SLOWED]
        if is_new:  # So that there is a revision for the charts to mark.
            _deploy(written | {"jobs": quicker}, actor, now)
        result = _deploy(written | {"jobs": jobs}, actor, now)
        if is_new:
            remove_figures(_charted())
            add_sample_figures(_charted(), now)
            for trigger in Trigger.objects.live().filter(job__source=SOURCE, job__name__in=_STARTED_AT_ONCE):
                start_run(trigger, actor, now)
    return result


def remove_demo(actor: Actor, now: datetime) -> DeployResult:
    with write_transaction():
        remove_figures(_charted())
        result = _deploy({"jobs": []}, actor, now)
        unfinished = Run.objects.filter(finished_at=None, job__source=SOURCE).values_list("pk", flat=True)
        stop_runs(list(unfinished), "The demo was removed.", to_micros(now))
    return result


def is_demo_loaded() -> bool:
    return Job.objects.live().filter(source=SOURCE).exists()


def _charted() -> dict[str, Job]:
    return Job.objects.live().filter(source=SOURCE).in_bulk([SLOWED, GROWING], field_name="name")


def _deploy(written: dict[str, object], actor: Actor, now: datetime) -> DeployResult:
    file = DefinitionFile(source=SOURCE, name=SOURCE, definitions=Definitions.parse(written))
    return deploy([file], actor, now, prune=True)
