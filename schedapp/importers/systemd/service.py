"""What a timer's service runs, as a job's steps and settings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from schedapp.importers.commands import without_reports
from schedapp.importers.job_keys import duration, is_variable_name, steps_or_one
from schedapp.importers.options import ImportOptions
from schedapp.importers.passwords import USE_A_SECRET, holds_password, is_password
from schedapp.importers.result import Imported, filled, free_name
from schedapp.importers.systemd.commands import HOME, Command, Specifiers, as_shell, commands_in, words_in
from schedapp.importers.systemd.units import Setting, Unit
from schedapp.timetable.foreign.time_spans import parse_time_span

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_EXEC_KEYS = ("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost")
# A step has these from its worker, so a script could not tell whether an `env_file` had set them.
_INHERITED = re.compile(r"(?i:\w+_proxy)|PATH|HOME|USER|LOGNAME|LANG(UAGE)?|LC_\w+|TZ|TMPDIR|SSL_CERT_\w+|SHELL")


class BadSetting(ValueError):
    def __init__(self, setting: Setting, message: str) -> None:
        super().__init__(f"{setting.key}: {message}")
        self.place = setting.place


@contextmanager
def reading(setting: Setting) -> Iterator[str]:
    """Give the setting's value, and its line to any error in it."""
    try:
        yield setting.value
    except ValueError as error:
        raise BadSetting(setting, str(error)) from None


def seconds_in(setting: Setting | None) -> float:
    if setting is None or setting.value == "infinity":
        return 0
    with reading(setting) as text:
        return parse_time_span(text)


class Service:
    def __init__(self, found: Imported, unit: Unit, options: ImportOptions) -> None:
        self.found, self.unit, self.options = found, unit, options
        self.is_user_unit = bool(options.user) or "user" in unit.path.parts[-3:-1]
        self.specifiers = Specifiers(unit.name, self.is_user_unit)

    def job_keys(self) -> dict[str, Any]:
        unit = self.unit
        env_files = self._env_files()
        variables, exports = self._variables(has_file=bool(env_files))
        user, kind = self._user(), unit.value("Service", "Type")
        # Only a oneshot service does its work while it is starting.
        limit = ("TimeoutStartSec", "TimeoutSec") if kind == "oneshot" else ("RuntimeMaxSec",)
        leaves = unit.value("Service", "KillMode") in ("process", "none")
        return {
            **steps_or_one(self._steps(exports, user)),
            "background": "wait" if kind == "forking" else "leave" if leaves else "stop",
            "user": user,
            "workdir": self._path(unit.last("Service", "WorkingDirectory")).removeprefix("-")
            or ("~" if self.is_user_unit else "/"),
            "env_file": env_files[0] if len(env_files) == 1 else env_files,
            "env_vars": variables,
            "timeout": duration(seconds_in(unit.last("Service", *limit))),
            "resources": self._resources(),
            "queue": self.options.queue,
        }

    def _user(self) -> str | None:
        if setting := self.unit.last("Service", "User"):
            user = self._path(setting)
        else:
            user = self.options.user or (self.options.own_user if self.is_user_unit else "root") or ""
        if self.unit.flag("Service", "DynamicUser") and (dynamic := self.unit.last("Service", "DynamicUser")):
            user = user if setting else "nobody"
            self.found.warn(dynamic.place, f"no account is made for each run, so it runs as {user}")
        return None if self.options.user == "" and not setting and user == "root" else user

    def _steps(self, exports: list[str], user: str | None) -> list[dict[str, Any]]:
        """The commands share one script, except that a condition or a change of user needs a step of its own."""
        changes_user = user not in ("root", None) and not self.is_user_unit

        def kind_of(entry: tuple[str, Command]) -> tuple[bool, bool]:
            key, command = entry
            return key == "ExecCondition", command.is_privileged and changes_user

        steps: list[dict[str, Any]] = []
        names: set[str] = set()
        for (is_condition, as_root), entries in groupby(self._commands(), kind_of):
            on_failure = " || exit 1" if is_condition else ""
            lines = [command.script + (" || true" if command.may_fail else on_failure) for _, command in entries]
            step = {
                "name": free_name("condition" if is_condition else "as-root" if as_root else "main", names),
                "needs": [step["name"] for step in steps[-1:]],
                "shell": "\n".join(exports + lines),
                "user": "root" if as_root else None,
                "skip_exit_codes": [1] if is_condition else None,
            }
            steps.append(filled(step))
        return steps

    def _commands(self) -> list[tuple[str, Command]]:
        commands = []
        for key in _EXEC_KEYS:
            for setting in self.unit.all("Service", key):
                with reading(setting) as text:
                    commands += [(key, command) for command in commands_in(without_reports(text), self.specifiers)]
                if holds_password(text):
                    self.found.warn(setting.place, f"the command {USE_A_SECRET}")
        return commands

    def _env_files(self) -> list[str]:
        paths = []
        for setting in self.unit.all("Service", "EnvironmentFile"):
            if re.search(r"[*?[]", path := self._path(setting)):
                self.found.warn(setting.place, "env_file takes no wildcard, so these files are not read; list each")
            else:
                paths.append(path)
        return paths

    def _variables(self, has_file: bool) -> tuple[dict[str, str], list[str]]:
        """Return `env_vars`, and lines for the script to start with. In systemd the file's values win, unlike ours."""
        variables, exports = {} if has_file else {"PATH": _PATH}, {}
        for setting in self.unit.all("Service", "Environment"):
            with reading(setting) as text:
                assignments = [self.specifiers.expand(word).partition("=") for word in words_in(text)]
            for name, equals, value in assignments:
                if not equals or not is_variable_name(name):
                    self.found.trap(setting.place, "systemd ignores a word that is not NAME=value; quote any spaces")
                    continue
                if is_password(name, value):
                    self.found.warn(setting.place, f"{name} {USE_A_SECRET}")
                variables.pop(name, None)
                export = f"export {name}={as_shell(value.replace('$', '$$').replace('$' + HOME, HOME))}"
                if has_file and not _INHERITED.fullmatch(name):
                    exports[name] = f'[ "${{{name}+set}}" ] || {export}'
                elif HOME in value and self.is_user_unit:
                    exports[name] = export
                else:
                    variables[name] = value
                    if has_file:
                        self.found.warn(setting.place, f"{name} now overrides any value in the EnvironmentFile")
        return variables, list(exports.values())

    def _resources(self) -> dict[str, Any]:
        limits: dict[str, Any] = {}
        if (memory := self.unit.last("Service", "MemoryMax", "MemoryLimit")) and memory.value != "infinity":
            if size := re.fullmatch(r"([\d.]+)([KMGT]?)", memory.value):
                limits["memory"] = size[1] + (size[2] and f"{size[2]}i")
            else:
                self.found.warn(memory.place, f"{memory.key} is not carried over; set resources.memory to a size")
        if quota := self.unit.last("Service", "CPUQuota"):
            with reading(quota) as text:
                limits["cpu"] = float(text.removesuffix("%")) / 100
        return limits

    def _path(self, setting: Setting | None) -> str:
        if setting is None:
            return ""
        with reading(setting) as text:
            return self.specifiers.expand(text).replace(HOME, "~")
