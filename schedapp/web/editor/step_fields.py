"""The controls of a step. A job has the same ones, for its only step or as defaults for all of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from schedapp.spec.actions import Method
from schedapp.spec.conditions import WEEKDAY_KEYS
from schedapp.spec.step_kinds import STEP_KINDS
from schedapp.web.editor.definition_form import Control, Option, Section, options
from schedapp.web.editor.fields import GROUP, JSON, LINES, PAIRS, TEXT, WORDS, YES_NO, Codec

DAYS = [Option(day, day.title()) for day in WEEKDAY_KEYS]
YES_OR_NO = [Option("", "Default"), Option("yes", "Yes"), Option("no", "No")]


def pairs(key: str, label: str, hint: str, example: str, codec: Codec = PAIRS) -> Control:
    return Control(key, label, f"One a line. {hint}".strip(), "area", codec, placeholder=example, wide=True, mono=True)


def _of(action: str, *controls: Control) -> list[Control]:
    return [replace(control, needs={"action": [action]}) for control in controls]


def _group(key: str, label: str, hint: str, choices: Sequence[Option], *controls: Control) -> list[Control]:
    switch = Control(key, label, hint, "select", GROUP, choices, wide=True)
    return [switch, *(replace(control, needs={key: ["yes"]}) for control in controls)]


_ACTIONS = [Option(kind.key, kind.label) for kind in STEP_KINDS.values()]
ACTION = [
    Control("action", "It runs", widget="chips", options=_ACTIONS, stored=False, wide=True),
    *_of("shell", Control("shell", "Command", "", "area", TEXT, placeholder="./report.sh", wide=True, mono=True)),
    *_of("python", Control("python", "Function", "", placeholder="reports.daily:run", wide=True, mono=True)),
    *_of(
        "http",
        Control("http.url", "Address", placeholder="https://example.com/hook", wide=True, mono=True),
        Control("http.method", "Method", "", "select", options=options(get_args(Method), "GET, or POST with a body")),
        Control("http.expect_status", "Expected status", codec=WORDS, placeholder="Any 2xx"),
        pairs("http.headers", "Headers", "", "Authorization=Bearer $TOKEN"),
        Control("http.body", "Body as text", "", "area", TEXT, mono=True),
        Control("http.json", "Body as JSON", "", "area", JSON, mono=True),
    ),
    *_of(
        "connector",
        Control("connector.type", "Connector type"),
        Control("connector.version", "Connector version", placeholder="0"),
        Control("connector.config", "Configuration", "In JSON.", "area", JSON, wide=True, mono=True),
        pairs("connector.secrets", "Connector secrets", "Its keyword, and the variable that holds it.", "token=TOKEN"),
    ),
    *_of(
        "wait_for",
        Control("wait_for.job", "Job to wait for", "Its run with the same due time.", wide=True),
        Control("wait_for.step", "Its step", placeholder="The whole run"),
        Control("wait_for.offset", "Due earlier by", placeholder="0s"),
    ),
]

WHEN = Control(
    "when",
    "Start when",
    widget="select",
    options=[
        Option("", "Default: all it needs succeeded"),
        Option("all_success", "All succeeded"),
        Option("all_done", "All finished, however"),
        Option("all_failed", "All failed"),
        Option("one_success", "One succeeded"),
        Option("one_failed", "One failed"),
        Option("none_failed", "All finished, none failed"),
        Option("always", "Always"),
    ],
)
RETRIES = [
    Control("retries", "Retries", placeholder="0"),
    Control("timeout", "Time limit", placeholder="None, or 10m"),
    Control("retry_delay", "Wait before a retry", placeholder="30s"),
    Control("backoff", "Each wait grows by", placeholder="2 (times)"),
]
_ENVIRONMENT = [
    pairs("env_vars", "Environment variables", "", "REGION=eu"),
    pairs("secrets", "Secrets", "A variable, and the name of the secret that fills it.", "DB_PASSWORD=reporting-db"),
    Control("workdir", "Working folder", mono=True),
    Control("env_file", "Environment file", mono=True),
    Control("interpreter", "Interpreter", "The shell, or the Python.", mono=True),
    Control("user", "Run as user"),
    Control("setup", "Set-up function", "Called once in each process.", mono=True),
    Control("reuse", "Reuse its process", "Faster, but keeps what earlier runs left.", "select", YES_NO, YES_OR_NO),
    Control(
        "background",
        "What it leaves running",
        widget="select",
        options=[
            Option("", "Default: wait for it"),
            Option("wait", "Wait for it"),
            Option("stop", "Stop it"),
            Option("leave", "Leave it running"),
        ],
    ),
    Control("skip_exit_codes", "Exit codes that mean skipped", codec=WORDS),
    Control("stdin", "Standard input", "", "area", TEXT, wide=True, mono=True),
]
_WINDOW = _group(
    "window",
    "Time window",
    "Outside it the step waits, holding no slot.",
    [Option("", "Default: start at any time"), Option("yes", "Start only inside a window")],
    Control("window.from", "Opens", placeholder="14:30"),
    Control("window.to", "Closes", placeholder="19:45"),
    Control("window.weekdays", "On", "", "checks", WORDS, DAYS, default=", ".join(WEEKDAY_KEYS), wide=True),
    Control("window.timezone", "Window's time zone", placeholder="The trigger's", suggests="zones", wide=True),
    Control(
        "window.outside",
        "If due outside it",
        widget="select",
        options=[Option("wait", "Wait until it opens"), Option("skip", "Skip the step")],
        default="wait",
    ),
    Control(
        "window.on_close",
        "If still running when it closes",
        widget="select",
        options=[Option("continue", "Let it finish"), Option("stop", "Stop it")],
        default="continue",
    ),
)
_SENSOR = _group(
    "sensor",
    "Sensor",
    "Checks use no retries, and hold no slot in between.",
    [Option("", "Default: run once"), Option("yes", "Repeat until it succeeds")],
    Control("sensor.every", "Check every", placeholder="1m"),
    Control("sensor.timeout", "Give up after", placeholder="Never"),
    Control(
        "sensor.on_timeout",
        "On giving up",
        widget="select",
        options=[Option("fail", "Fail"), Option("skip", "Skip")],
        default="fail",
    ),
)
_PAST = Control(
    "depends_on_past", "Wait for the previous due time to succeed", "", "select", YES_NO, YES_OR_NO, wide=True
)
_CACHE = _group(
    "cache",
    "Reuse output",
    "While its code, inputs, variables and upstream outputs are unchanged.",
    [Option("", "Default: off"), Option("yes", "On"), Option("no", "Off")],
    Control("cache.max_age", "Maximum age", placeholder="None"),
    Control("cache.ignored_inputs", "Inputs to ignore", codec=WORDS),
    Control("cache.version", "Cache version", "Stands in for the code."),
)


def step_folds(pools: Sequence[str]) -> list[Section]:
    capacity = [
        Control("pool", "Pool", "", "select", options=options(pools, "Default: none")),
        Control("priority", "Priority", placeholder="0; higher goes first"),
        Control("queue", "Queue", placeholder="default"),
        Control("interruptible", "May use interruptible workers", "", "select", YES_NO, YES_OR_NO),
        Control("resources.cpu", "CPUs", placeholder="No limit"),
        Control("resources.memory", "Memory", placeholder="No limit, or such as 512Mi"),
        Control("image", "Container image", wide=True, mono=True),
        Control("mounts", "Mounts", "One a line.", "area", LINES, wide=True, mono=True),
    ]
    folds = {
        "Environment and secrets": _ENVIRONMENT,
        "Window, sensor and past runs": [*_WINDOW, *_SENSOR, _PAST],
        "Pool, priority and resources": capacity,
        "Cache": _CACHE,
    }
    return [Section(title, list(map(_for_its_actions, controls))) for title, controls in folds.items()]


def _for_its_actions(control: Control) -> Control:
    actions = [kind.key for kind in STEP_KINDS.values() if kind.accepts(control.path[0])]
    return replace(control, needs={**control.needs, "action": actions}) if len(actions) < len(STEP_KINDS) else control
