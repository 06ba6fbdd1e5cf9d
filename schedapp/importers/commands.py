"""What can be told from a command: its standard input, a name for it, and its form before it reported here."""

import re

from schedapp.importers.job_keys import slug
from schedapp.spec.external import REPORT_COMMAND

_BEFORE_THE_WORK = frozenset(
    ["cd", "test", "[", "[[", "sleep", ".", "source", "export", "umask", "command", "set", "if"]
)
_WRAPPER = re.compile(
    r"nice|ionice|nohup|env|exec|sudo|su|time|timeout|flock|chronic|cronic|then|bundle|poetry|uv|run"
    r"|(ba|z|da)?sh|python[\d.]*|php[\d.]*|perl|ruby|node|java"
)
_TAKES_A_VERB = re.compile(
    r"manage\.py|django-admin|artisan|console|rake|rails|git|docker|systemctl|service|certbot|run-parts|make|npm|apt.*"
)
_REPORT = re.escape(REPORT_COMMAND)
# The lines that a job's page gives for a crontab, a manifest and a unit, around the job's own command.
_WITH_REPORTS = (
    re.compile(rf"u=\S+; r\(\) \{{ {_REPORT} [^(]++\( \((.*)\) 2>&1 \); s=\$\?; printf [^()]*+"),
    re.compile(rf"u=\S+\n{_REPORT} \S+\n\(((?s:.*))\); s=\$\?\n{_REPORT} \S+\nexit \$s\s*"),
    re.compile(rf"-{_REPORT} \S+/start\?rid=\S+()"),
)


def without_reports(command: str) -> str:
    """Return the command as it was before it reported to schedapp. Its address is secret, and a moved job has none."""
    return next((found[1] for lines in _WITH_REPORTS if (found := lines.fullmatch(command))), command)


def split_input(text: str) -> tuple[str, str | None]:
    """Split off standard input as cron does: the first bare `%` starts it, and later ones end its lines."""
    parts = [""]
    for piece in re.findall(r"\\.?|%|[^\\%]+", text):
        if piece == "%":
            parts.append("")
        else:
            parts[-1] += "%" if piece == r"\%" else piece
    if len(parts) == 1:
        return parts[0], None
    given = "\n".join(parts[1:])
    return parts[0].rstrip(), given if not given or given.endswith("\n") else given + "\n"


def name_for(command: str) -> str:
    """Return the program that does the work. Arguments may be secret, so only a known tool's verb is added."""
    command = re.sub(r"""=("[^"]*"|'[^']*')""", "=", command[:2000])
    for part in re.split(r"&&|\|\||[;|(){}]", command):
        words = [word.strip("'\"") for word in part.partition(">")[0].split()]
        if not words or words[0] in _BEFORE_THE_WORK:
            continue
        names = [
            word.rstrip("/").rpartition("/")[2]
            for before, word in zip(["", *words], words, strict=False)
            if not re.match(r"[-\d]|\w+=|.*\.(lock|lck|pid)$", word) and before not in ("-u", "--user")
        ]
        while len(names) > 1 and _WRAPPER.fullmatch(names[0]):
            del names[0]
        if not names or names[0] in _BEFORE_THE_WORK:
            continue
        if names[0] in ("curl", "wget") and (host := re.search(r"https?://(?:[^\s/]*@)?([\w.-]+)", part)):
            return slug(f"{names[0]} {host[1]}")
        program = re.sub(r"\.(sh|bash|py|php|pl|rb|js|jar)$", "", names[0])
        return slug(" ".join([program, *(names[1:2] if _TAKES_A_VERB.fullmatch(names[0]) else ())])) or "job"
    return "job"
