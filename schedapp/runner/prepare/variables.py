"""The variables that a job gets: the worker's few, an `env_file`'s, and those for inputs and outputs."""

import json
import os
import pwd
from base64 import b64encode
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

from schedapp.runner.task import CannotStart, Task
from schedapp.spec.base import variable_name

# With the proxies, all that a job inherits from the worker, unless it runs in the worker's own project.
_LOCALE = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ")
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", *_LOCALE)
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")  # In either case.
# Linux starts no program with a variable of over 128 KiB, and every system limits their total.
_LONGEST_VARIABLE_BYTES = 130_000
_ALL_VARIABLES_BYTES = os.sysconf("SC_ARG_MAX") // 2


@cache
def inherited_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with suppress(KeyError):  # In a container, the worker's user may have no name.
        return account_variables(pwd.getpwuid(os.geteuid())) | inherited
    return inherited


def account_variables(account: pwd.struct_passwd) -> dict[str, str]:
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}


@cache
def _proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXIES}


def with_proxies(variables: dict[str, str]) -> dict[str, str]:
    """Add the worker's proxies. A step's HTTP_PROXY also replaces `http_proxy`, which most programs would prefer."""
    own = {name.lower() for name in variables}
    return {name: value for name, value in _proxies().items() if name.lower() not in own} | variables


@cache
def proxy_credentials() -> list[str]:
    """Return each `user:password` of the worker's proxies, as written, as meant, and as `curl -v` shows it."""
    found = {address.split("://", 1)[-1].rpartition("@")[0] for address in _proxies().values()}
    pairs = sorted(pair for pair in found if pair.partition(":")[2])
    return [form for pair in pairs for form in (pair, unquote(pair), b64encode(unquote_to_bytes(pair)).decode())]


def read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", "it is not UTF-8")
        raise CannotStart(f"Could not read its env_file {path}: {why}.") from None
    for line in lines:
        if line.error or (line.key and line.value is None):
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise CannotStart(f"Line {number} of its env_file {path} is not NAME=value.")
    return {line.key: line.value or "" for line in lines if line.key}


def input_variables(task: Task) -> dict[str, str]:
    """Return inputs, upstream outputs and any item as variables, for steps that have no arguments to take them in."""
    context = task.context
    inputs = context["inputs"] | ({context["time_input"]: context["scheduled_for"]} if context["time_input"] else {})
    item = {"SCHEDAPP_ITEM": _as_text(context["item"])} if "item" in context else {}
    return item | {
        f"SCHEDAPP_{kind}_{variable_name(name)}": _as_text(value)
        for kind, values in (("INPUT", inputs), ("OUTPUT", context["outputs"]), ("CONTEXT", context["custom_context"]))
        for name, value in values.items()
    }


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def unfit_for_environment(values: dict[str, str]) -> set[str]:
    """Return the names of the variables that the environment cannot hold. The smallest get what room there is."""
    unfit, room = set(), _ALL_VARIABLES_BYTES
    for size, name in sorted((len(f"{name}={value}".encode()), name) for name, value in values.items()):
        if size > min(room, _LONGEST_VARIABLE_BYTES) or "\0" in values[name]:
            unfit.add(name)
        else:
            room -= size
    return unfit
