"""Fits a job's own words into a log or an attempt's reason. Job processes use it too."""

import re

# Masking hides the start of a secret that stands right before this, so a cut leaves no part of one to read.
CUT_MARK = "…[cut]"
# How the reason starts when a step has succeeded by sending a task, whose own outcome is not known.
ONLY_SENT = "The Celery task was sent."
RUNNER_KILLED = "The process that ran it was killed, or its machine went down."
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def shorten(text: str, most: int) -> str:
    """Cut text that has not been masked yet."""
    return text if len(text) <= most else text[:most] + CUT_MARK


def tidy(reason: str) -> str:
    """Return the text as one line that any database can store."""
    text = _COLOURS.sub("", reason[:4000]).encode(errors="replace").decode()
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())[:500]
