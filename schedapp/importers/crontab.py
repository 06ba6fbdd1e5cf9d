"""Reads a crontab into jobs that behave as they did under cron."""

import re
from datetime import datetime
from pathlib import PurePath
from typing import Any

from schedapp.importers.commands import name_for, split_input, without_reports
from schedapp.importers.files import InputFile
from schedapp.importers.job_keys import external_job, is_variable_name, slug
from schedapp.importers.options import ImportOptions
from schedapp.importers.passwords import USE_A_SECRET, holds_password, is_password
from schedapp.importers.result import Imported, filled, place_of
from schedapp.spec.alerts import AlertSpec
from schedapp.spec.files.limits import MAX_FILE_BYTES
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.zones import get_zone

MAIL_CHANNEL = "mail"
# Most crons set PATH to the first two folders, and some to all six. This order finds the same programs under either.
CRON_PATH = "/usr/bin:/bin:/usr/local/bin:/usr/local/sbin:/usr/sbin:/sbin"
_VARIABLE = re.compile(r"""(["']?)([^\s="']+)\1\s*=(.*)""")
_HEADER = re.compile(r"\bm\s+h\s+dom\b|^[\s*|]*(user-name\s+)?command to be executed|^[\s|.]*-{2,} \w.*\(\d")
_FOR_CRON_ITSELF = ("MAILTO", "MAILFROM", "CRON_TZ", "RANDOM_DELAY", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_USUAL_ACCOUNTS = ("root", "www-data", "nobody", "apache", "nginx", "daemon")
# Expressions that schedapp reads, and that Debian's cron reads otherwise.
_ODD_ON_DEBIAN = {
    r"#": "ignores a # and the rest of its field, so 6#3 runs on every Saturday",
    r"(?i)(?<!ju)l\b|(?<!@)\b[a-z]{4}": "ignores a whole crontab that has an L, or a name of over three letters",
    r"@.*[A-Z]": "ignores a whole crontab that has a preset in capitals",
    r"(?<![^\s,])\w+/": "does not run a step from one value, such as 5/10",
    r"(?i)(?<![^\s,])(?!0-|sun)\w+-(0|sun)\b": "does not run a range that ends in Sunday, unless that is written 7",
}


def read_crontabs(found: Imported, files: list[InputFile], options: ImportOptions, now: datetime) -> None:
    for file in files:
        path = file.path or PurePath()
        system = options.system or path == PurePath("/etc/crontab") or path.parent.name == "cron.d"
        user = options.user
        if system and user:
            raise InvalidInput("a system crontab names the user on each line; leave this out", "user")
        if user is None:
            user = path.name if path.is_relative_to("/var/spool/cron") else options.own_user
        if path.parent == PurePath("/etc/cron.d") and "." in path.name:
            found.trap(file.name, "Debian's cron ignores a file in cron.d that has a dot in its name")
        reader = _Reader(found, options.model_copy(update={"system": system, "user": user}))
        for number, line in enumerate(re.split(r"\r\n?|\n", file.text()), 1):
            reader.read(place_of(file.name, number), line.strip())


class _NoFixedTime(ValueError):
    """The line is sound, but no schedule can say when it runs."""


class _Reader:
    def __init__(self, found: Imported, options: ImportOptions) -> None:
        self.options, self.found = options, found
        self._variables: dict[str, str] = {}
        self._comments: list[str] = []
        self._is_heading = False
        self._zone: str | None = options.timezone
        self._mail: dict[str, Any] | None = None
        self._size = 0

    def read(self, place: str, line: str) -> None:
        if line.startswith("#"):
            self._comment(place, line.lstrip("#").strip())
            return
        if found := _VARIABLE.fullmatch(line):
            self._variable(place, found[2], found[3].strip())
        elif line:
            try:
                self._job(place, line)
            except InvalidInput:
                raise
            except _NoFixedTime as error:
                self.found.leave_out(place, str(error))
            except ValueError as error:
                self.found.refuse(place, str(error))
        self._comments = []

    def _comment(self, place: str, text: str) -> None:
        if _HEADER.search(text[:200]) or _VARIABLE.fullmatch(text):
            self._comments = []
        elif _is_job(text):
            self._comments = []
            self.found.leave_out(place, "it is commented out")
        elif holds_password(text):  # Everybody can read a job's name and description.
            self._comments = []
        elif any(letter.isalpha() for letter in text):
            # A heading such as `### Backups ###` gives way to a comment about the job itself.
            self._comments = [*([] if self._is_heading else self._comments), text.strip("#=-* \t")]
            self._is_heading = bool(re.search(r"[#=*-]{3}$", text))

    def _variable(self, place: str, name: str, value: str) -> None:
        if not is_variable_name(name):
            self.found.refuse(place, f"{name[:60]!r} is not a variable's name; use letters, digits and _")
            return
        if name == "LOGNAME":
            self.found.refuse(place, "cron does not let a crontab set LOGNAME")
            return
        if not re.fullmatch(r"""[^"'].*|"[^"]*"|'[^']*'""", value):
            self.found.trap(place, "Debian's cron ignores a whole crontab that has no value or a stray quote after =")
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
            if value != value.rstrip():
                self.found.warn(place, f"the space at the end of {name} is kept; Debian's cron drops it")
        elif re.search(r"\s#", value):
            self.found.trap(place, f"the # and what follows it are part of {name}'s value, as in cron")
        self._variables[name] = value
        if re.search(r"\$[\w{(]|(^|:)~|`", value):
            self.found.trap(
                place, f"{name} is kept literally, as in cron, which expands no $ or ~; write it out in full"
            )
        runs_here = not self.options.external
        if runs_here and is_password(name, value):
            self.found.warn(place, f"{name} {USE_A_SECRET}")
        if name == "MAILTO" and runs_here:
            self._mail_to(place, value)
        elif name == "CRON_TZ":
            self._cron_zone(place, value)
        elif name == "TZ":
            self.found.warn(place, f"TZ reaches the commands, but as in most crons the times stay in {self._zone}")
        elif name == "RANDOM_DELAY" and value.isdecimal():
            self.found.warn(place, "RANDOM_DELAY becomes jitter, a fixed delay for each job; only cronie honours it")
        elif name in _FOR_CRON_ITSELF and runs_here:
            self.found.leave_out(place, f"{name} has no counterpart; an alert's sender and format are its channel's")

    def _mail_to(self, place: str, value: str) -> None:
        self._mail = None
        if names := value.replace(",", " ").split():
            addresses = [name for name in names[:50] if _is_address(name)]
            self._mail = filled({"channels": [MAIL_CHANNEL], "to": addresses, "on": ["output"]})
            message = "MAILTO becomes an alert on output, which needs a default email channel or one named"
            message += f" {MAIL_CHANNEL} (schedapp alerts set {MAIL_CHANNEL} --url-stdin, or the Alerts page)"
            if others := [name for name in names if name not in addresses]:
                message += f"; {others[0][:60]!r} is not an email address, so add that person to the channel"
            self.found.warn(place, message)

    def _cron_zone(self, place: str, value: str) -> None:
        try:
            self._zone = get_zone(value).key if value else self.options.timezone
        except ValueError as error:
            self._zone = None
            self.found.refuse(place, f"CRON_TZ: {error}")
        else:
            advice = f"Debian's and Ubuntu's cron ignore it, and ran them in {self.options.timezone}"
            self.found.warn(place, f"CRON_TZ puts the jobs below in {self._zone}, as cronie does; {advice}")

    def _job(self, place: str, line: str) -> None:
        expression, rest = _split_schedule(line)
        if self._zone is None:
            raise ValueError("the CRON_TZ above it is not a time zone")
        for pattern, oddity in _ODD_ON_DEBIAN.items():
            if re.search(pattern, expression):
                self.found.trap(place, f"{expression} will run as it is written, but Debian's cron {oddity}")
        user = self.options.user
        first, *after = rest.split(None, 1)
        if self.options.system:
            if not after or not re.fullmatch(r"\w[\w.@$-]*", first):
                raise ValueError("a system crontab needs a user before the command; is this a user's crontab?")
            user, rest = first, after[0]
        elif first in _USUAL_ACCOUNTS and after:
            self.found.warn(place, f"the command begins with {first!r}; if that is its user, import a system crontab")
        if re.match(r"[*?][\s/]|\d[\d,/-]*\s", rest):
            raise ValueError("there are more than cron's five time fields")
        flags = re.match(r"(?:-[nq]\s+)*", rest)  # In some crons, -n mails only failures and -q logs nothing.
        assert flags
        command, stdin = split_input(without_reports(rest[flags.end() :]))
        if stdin is not None:
            message = "the command ends at its first bare %, and the rest is its standard input, as in cron"
            self.found.trap(place, rf"{message}; write \% for a percent sign")
        if "\\\\" in command and not self.options.external:
            self.found.warn(place, r"\\ is kept as it is; Debian's cron passes it to the shell as one backslash")
        if holds_password(rest) and not self.options.external:
            self.found.warn(place, f"the command {USE_A_SECRET}")
        description = " ".join(self._comments)
        job = {
            "name": (len(description.split()) <= 5 and slug(description)) or name_for(command),
            "description": description,
            "shell": command or " ",
            "stdin": stdin,
            "background": "leave",  # Cron neither waits for what a line leaves running nor ends it.
            "user": user,
            "workdir": self._variables.get("HOME") or "~",
            "interpreter": self._variables.get("SHELL"),
            "env_vars": self._environment(command),
            "queue": self.options.queue,
            "alerts": self._mail and [self._mail | ({"on": ["failed"]} if "n" in flags[0] else {})],
            "triggers": [self._trigger(expression)],
        }
        self.found.add(place, external_job(job) if self.options.external else job)

    def _environment(self, command: str) -> dict[str, str]:
        self._size += sum(len(name) + len(value) + 10 for name, value in self._variables.items())
        if self._size > MAX_FILE_BYTES:
            raise InvalidInput("with each job's variables written out, this is over the limit of 20 MB; split it")
        kept = {
            name: value for name, value in self._variables.items() if name not in _FOR_CRON_ITSELF or name in command
        }
        return {"PATH": CRON_PATH} | kept

    def _trigger(self, expression: str) -> dict[str, Any]:
        trigger = {"name": "cron", "cron": expression, "timezone": self._zone, "missed": "skip", "overlap": "allow"}
        delay = self._variables.get("RANDOM_DELAY", "")
        jitter = {"jitter": f"{delay}m"} if delay.isdecimal() else {}
        return trigger | jitter | ({"auto_activate": False} if self.options.paused else {})


def _split_schedule(line: str) -> tuple[str, str]:
    """Return the expression and what follows it. Raise `ValueError` with the reason why the line cannot be a job."""
    line = line.removeprefix("-")  # cronie's mark for a job that is not logged.
    count = 1 if line.startswith("@") else 5
    parts = line.split(None, count)
    expression = " ".join(parts[:count])
    if expression.lower() == "@reboot":
        raise _NoFixedTime("@reboot is not a time; keep it in cron, or make it a service")
    if re.match(r"export\s", line):
        raise ValueError("cron does not understand export; write NAME=value")
    if not re.match(r"[\d*@~]", line) or len(parts) <= count:
        raise ValueError("expected NAME=value, or five time fields and a command, all on one line")
    if "~" in expression:
        raise _NoFixedTime("a random range (~) has no fixed time; choose one, and add jitter to spread the load")
    parse_cron(expression)
    return expression, parts[count]


def _is_job(text: str) -> bool:
    try:
        return text.lower().startswith("@reboot ") or bool(_split_schedule(text))
    except ValueError:
        return False


def _is_address(name: str) -> bool:
    try:
        return bool(AlertSpec.parse({"channels": MAIL_CHANNEL, "to": name}))
    except InvalidInput:
        return False
