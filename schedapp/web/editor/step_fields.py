"""The fields of a step. A job has the same ones, for its only step or as defaults for all of them."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from schedapp.conf import app_options
from schedapp.spec.actions import Method
from schedapp.spec.external import EXTERNAL
from schedapp.spec.step_kinds import STEP_KINDS
from schedapp.timetable.wording import WEEKDAY_KEYS
from schedapp.web.editor.fields import (
    Chips,
    ChoiceField,
    CodeField,
    Fields,
    GroupField,
    JSONField,
    LinesField,
    ListField,
    MultipleChoiceField,
    NameOrJSONField,
    PairsField,
    TextField,
    YesNoField,
    choices_of,
)

DAYS = {day: day.title() for day in WEEKDAY_KEYS}

_APPROVERS = {
    "": "Default: operators and above",
    "operator": "Operators and above",
    "editor": "Editors and admins",
    "admin": "Admins",
}
KIND_FIELDS = {
    "shell": CodeField("Command", placeholder="./report.sh"),
    "python": TextField("Function", placeholder="reports.daily:run", wide=True, mono=True, picks="python"),
    "manage": TextField(
        "Command and arguments",
        placeholder="clearsessions --verbosity 2",
        help_text="What you would type after manage.py.",
        wide=True,
        mono=True,
        picks="manage",
    ),
    "args": JSONField(
        "Entry point's arguments",
        placeholder='["--all"]',
        help_text="For the entry point of its container image, which is set under Pool, priority and resources.",
    ),
    "http.url": TextField("Address", placeholder="https://example.com/hook", wide=True, mono=True),
    "http.method": ChoiceField("Method", choices_of(get_args(Method), "GET, or POST with a body")),
    "http.expect_status": ListField("Expected status", placeholder="Any 2xx"),
    "http.headers": PairsField(
        "Headers", "Authorization=Bearer ${TOKEN}", "${NAME} is a variable or a secret of the step."
    ),
    "http.body": CodeField("Body as text", wide=False),
    "http.json": JSONField("Body as JSON", wide=False),
    "connector.type": TextField("Connector type"),
    "connector.version": TextField("Connector version", placeholder="0"),
    "connector.config": JSONField("Configuration", help_text="In JSON."),
    "connector.secrets": PairsField("Connector secrets", "token=TOKEN", "Its keyword, and the variable that holds it."),
    "wait_for.job": TextField("Job to wait for", help_text="Its run with the same due time.", wide=True),
    "wait_for.step": TextField("Its step", placeholder="The whole run"),
    "wait_for.offset": TextField("Due earlier by", placeholder="0s"),
    "approval.role": ChoiceField("Who may answer", _APPROVERS),
    "approval.message": TextField("What to ask", placeholder="Are the totals right?", wide=True),
    "external.grace": TextField(
        "Wait for its report",
        placeholder="10m",
        help_text="Its page has the address to report to. Without a time limit, a run that has started may take 24h.",
        wide=True,
    ),
}
# A project offers a Celery task as a kind of its own, though it is stored as a connector step.
CELERY = "celery"
CELERY_FIELDS = {
    "celery.task": TextField(
        "Task", placeholder="shop.tasks.send_digest", key="connector.config.task", wide=True, mono=True, picks=CELERY
    ),
    "celery.kwargs": PairsField(
        "Arguments", "customer=7", "The run's inputs are added to them.", typed=True, key="connector.config.kwargs"
    ),
    "celery.queue": TextField("Celery queue", placeholder="As the app routes it", key="connector.config.queue"),
    "celery.args": JSONField("Positional arguments", placeholder='[7, "eu"]', key="connector.config.args", wide=False),
}
# A standalone installation cannot run a command without these, so for that kind they are not folded away.
PROJECT_FIELDS = {
    "project.workdir": TextField("Project's folder", placeholder="/srv/shop", key="workdir", wide=True, mono=True),
    "project.django_settings": TextField("Its settings", placeholder="shop.settings", key="django_settings", mono=True),
    "project.interpreter": TextField("Its Python", placeholder=".venv/bin/python", key="interpreter", mono=True),
}


def kind_fields(*, of_job: bool = False) -> dict[str, TextField]:
    """Return the choice of a kind, and the fields of every kind."""
    labels = {key: kind.label for key, kind in STEP_KINDS.items() if of_job or key != EXTERNAL}
    if app_options().standalone:
        own: Fields = PROJECT_FIELDS
    else:
        first = {key: labels[key] for key in ("shell", "python", "manage")} | {"python": "Python or Django task"}
        labels, own = first | {CELERY: "Celery task"} | labels | first, CELERY_FIELDS
    return {"action": ChoiceField("It runs", labels, widget=Chips, stored=False), **KIND_FIELDS, **own}


def is_celery_step(step: Mapping[str, Any]) -> bool:
    connector = step.get("connector") or {}
    return connector.get("type") == CELERY and not connector.get("task")


_WHEN = {
    "": "Default: all it needs succeeded",
    "all_success": "All succeeded",
    "all_done": "All finished, however",
    "all_failed": "All failed",
    "one_success": "One succeeded",
    "one_failed": "One failed",
    "none_failed": "All finished, none failed",
    "always": "Always",
}
GRAPH_FIELDS = {
    "name": TextField("Step name", wide=True),
    "needs": ListField("Needs", placeholder="Steps, with commas between"),
    "when": ChoiceField("Start when", _WHEN),
}
RETRY_FIELDS = {
    "retries": TextField("Retries", placeholder="0"),
    "timeout": TextField("Time limit", placeholder="None, or 10m"),
    "retry_delay": TextField("Wait before a retry", placeholder="30s"),
    "backoff": TextField("Each wait grows by", placeholder="2 (times)"),
}

_BACKGROUND = {"": "Default: wait for it", "wait": "Wait for it", "stop": "Stop it", "leave": "Leave it running"}
_ENVIRONMENT = {
    "env_vars": PairsField("Environment variables", "REGION=eu"),
    "secrets": PairsField(
        "Secrets", "DB_PASSWORD=reporting-db", "A variable, and the name of the secret that fills it."
    ),
    "workdir": TextField("Working folder", mono=True),
    "env_file": LinesField("Environment files", help_text="One a line.", wide=False),
    "interpreter": TextField("Interpreter", help_text="The shell, or the Python.", mono=True),
    "django_settings": TextField(
        "Django settings", help_text="Runs it in the project at the working folder, such as shop.settings.", mono=True
    ),
    "user": TextField("Run as user"),
    "setup": TextField("Set-up function", help_text="Called once in each process.", mono=True),
    "reuse": YesNoField("Reuse its process", help_text="Faster, but keeps what earlier runs left."),
    "background": ChoiceField("What it leaves running", _BACKGROUND),
    "skip_exit_codes": ListField("Exit codes that mean skipped"),
    "stdin": CodeField("Standard input"),
}
_CONDITIONS = {
    "window": GroupField(
        "Time window",
        {"": "Default: start at any time", "yes": "Start only inside a window"},
        help_text="Outside it the step waits, holding no slot.",
    ),
    "window.from": TextField("Opens", placeholder="14:30"),
    "window.to": TextField("Closes", placeholder="19:45"),
    "window.weekdays": MultipleChoiceField("On", DAYS, initial=", ".join(DAYS)),
    "window.timezone": TextField("Window's time zone", placeholder="The trigger's", datalist="zones", wide=True),
    "window.outside": ChoiceField(
        "If due outside it", {"wait": "Wait until it opens", "skip": "Skip the step"}, initial="wait"
    ),
    "window.on_close": ChoiceField(
        "If still running when it closes", {"continue": "Let it finish", "stop": "Stop it"}, initial="continue"
    ),
    "sensor": GroupField(
        "Sensor",
        {"": "Default: run once", "yes": "Repeat until it succeeds"},
        help_text="Checks use no retries, and hold no slot in between.",
    ),
    "sensor.every": TextField("Check every", placeholder="1m"),
    "sensor.timeout": TextField("Give up after", placeholder="Never"),
    "sensor.on_timeout": ChoiceField("On giving up", {"fail": "Fail", "skip": "Skip"}, initial="fail"),
    "depends_on_past": YesNoField("Wait for the previous due time to succeed", wide=True),
}
_FAN_OUT = {
    "for_each": NameOrJSONField(
        "Run once for each item of",
        placeholder='list-files, or ["eu", "us"]',
        help_text="A step whose output is a list, an input, or a list in JSON. The item is SCHEDAPP_ITEM, or item.",
    ),
    "max_parallel": TextField("Most items at a time", placeholder="1000"),
}
_CAPACITY = {
    "priority": TextField("Priority", placeholder="0; higher goes first"),
    "queue": TextField("Queue", placeholder="default"),
    "on_each_worker": YesNoField("Run on every worker of the queue", help_text="Once on each, with a result for each."),
    "interruptible": YesNoField("May use interruptible workers"),
    "resources.cpu": TextField("CPUs", placeholder="No limit"),
    "resources.memory": TextField("Memory", placeholder="No limit, or such as 512Mi"),
    "image": TextField("Container image", wide=True, mono=True),
    "entrypoint": TextField("Entry point", placeholder="The image's own", wide=True, mono=True),
    "mounts": LinesField("Mounts", help_text="One a line."),
}
_CACHE = {
    "cache": GroupField(
        "Reuse output",
        {"": "Default: off", "yes": "On", "no": "Off"},
        help_text="While its code, inputs, variables and upstream outputs are unchanged.",
    ),
    "cache.max_age": TextField("Maximum age", placeholder="None"),
    "cache.ignored_inputs": ListField("Inputs to ignore"),
    "cache.version": TextField("Cache version", help_text="Stands in for the code."),
}


def setting_fieldsets(pools: Iterable[str]) -> list[tuple[str, Fields]]:
    pool = ChoiceField("Pool", choices_of(pools, "Default: none"))
    return [
        ("Environment and secrets", _ENVIRONMENT),
        ("Window, sensor and past runs", _CONDITIONS),
        ("Fan-out", _FAN_OUT),
        ("Pool, priority and resources", {"pool": pool} | _CAPACITY),
        ("Cache", _CACHE),
    ]
