"""The table of what can be imported. The command, the API, the Import page and `check` are all driven by it.

Readers are named and not imported, so that the command starts quickly.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

YAML_SUFFIXES = (".yaml", ".yml", ".json")
_MACHINE_ZONE = "The zone of the machine that runs it. Default: this one's."
# The start of a job's line, after any comments and variables.
_FIRST_CRON_LINE = re.compile(
    r"(?:[ \t]*+(?:#.*+|\w++[ \t]*+=.*+)?+\n)*+"
    r"[ \t]*+-?(?:@[a-zA-Z]{5,8}|(?=.*\*)[\d*~][\d*~,/-]*+(?:[ \t]++[\w*~,/#?-]++){4})[ \t]++\S"
)


@dataclass(frozen=True)
class Source:
    key: str
    noun: str  # What one file of it is.
    runs_in: str  # What runs its jobs.
    reader: str  # A function of (found, files, options, now), in this package.
    options: tuple[str, ...]  # The fields of `ImportOptions` that mean something to it.
    suffixes: tuple[str, ...]  # Of the files that are looked at in a folder.
    recognises: Callable[[PurePath, str], object]  # From a file's path, which may be empty, and its text.
    zone_help: str = ""
    user_help: str = ""
    default_zone: str | None = "UTC"  # None is this machine's.
    is_always_external: bool = False

    def looks_at(self, path: PurePath) -> bool:
        """Whether a file that is found in a folder could be one of its own."""
        return path.suffix.lower() in self.suffixes or (self.key == "crontab" and is_in_cron_folder(path))


def is_in_cron_folder(path: PurePath) -> bool:
    return path.parent.name in ("cron.d", "crontabs") and not path.suffix.startswith((".dpkg-", ".rpm", ".bak", ".md"))


def _is_crontab(path: PurePath, text: str) -> object:
    is_named_so = path.name == "crontab" or path.suffix in (".cron", ".crontab")
    return is_named_so or is_in_cron_folder(path) or _FIRST_CRON_LINE.match(text)


def _is_manifest(path: PurePath, text: str) -> object:
    is_object = re.search(r'^(apiVersion|kind):|"apiVersion"\s*:', text, re.MULTILINE)
    return is_object and re.search(r"""kind"?:\s*["']?CronJob(List)?\b""", text)


def _is_timer(path: PurePath, text: str) -> object:
    # A drop-in is read with its timer.
    return path.suffix == ".timer" or (path.suffix != ".conf" and re.search(r"^\[Timer\]", text, re.MULTILINE))


def _is_workflow(path: PurePath, text: str) -> object:
    return re.search(r"""^["']?on["']?:""", text, re.MULTILINE) and re.search(r"""\bschedule["']?:""", text)


def _is_dump(path: PurePath, text: str) -> object:
    return re.search(r'model"?:\s*"?django_celery_beat\.', text, re.IGNORECASE)


# A file is of the first source that recognises it.
SOURCES = {
    source.key: source
    for source in (
        Source(
            "github-actions", "a GitHub Actions workflow", "GitHub", "github_actions:read_workflows",
            ("external", "paused"), (".yaml", ".yml"), _is_workflow, is_always_external=True,
        ),
        Source(
            "kubernetes", "a Kubernetes CronJob", "Kubernetes", "kubernetes:read_manifests",
            ("external", "timezone", "paused", "queue"), YAML_SUFFIXES, _is_manifest,
            zone_help="The zone of the cluster's controller, for a CronJob with no timeZone. Default: UTC.",
        ),
        Source(
            "systemd", "a systemd timer", "systemd", "systemd:read_timers",
            ("external", "timezone", "user", "paused", "queue"), (".timer",), _is_timer,
            zone_help=_MACHINE_ZONE, default_zone=None,
            user_help="Whose user units they are. Default: the system's, which run as root.",
        ),
        Source(
            "celery-beat", "a dump of django-celery-beat", "beat", "beat_dump:read_dumps",
            ("external", "paused", "broker", "default_queue"), YAML_SUFFIXES, _is_dump,
        ),
        Source(
            "crontab", "a crontab", "cron", "crontab:read_crontabs",
            ("external", "timezone", "system", "user", "paused", "queue"), ("", ".txt", ".cron", ".crontab"),
            _is_crontab, zone_help=_MACHINE_ZONE, default_zone=None, user_help="Whose crontab it is. Default: yours.",
        ),
    )
}  # fmt: skip


def recognise(path: PurePath, content: bytes) -> Source | None:
    text = content.decode("utf-8-sig", errors="replace").replace("\r", "\n")
    return next((source for source in SOURCES.values() if source.recognises(path, text)), None)
