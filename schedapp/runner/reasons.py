"""Makes a job's own words fit to be an attempt's reason."""

import re

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def tidy(reason: str) -> str:
    """Return the text as one line that any database can store."""
    text = _COLOURS.sub("", reason[:4000]).encode(errors="replace").decode()
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())[:500]
