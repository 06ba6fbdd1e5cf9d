"""Writes another tool's arguments for `sh`, so that its variables are expanded and nothing else is."""

import re
import shlex
from collections.abc import Callable


def shell_word(word: str, marks: re.Pattern[str], variable_in: Callable[[str], str | None]) -> str:
    """`marks` matches `$$`, which is one dollar sign, and each reference, whose variable `variable_in` names."""
    written, literal = [], ""
    for index, piece in enumerate(marks.split(word)):
        if index % 2 and piece != "$$" and (name := variable_in(piece)):
            written += [shlex.quote(literal) if literal else "", f'"${{{name}}}"']
            literal = ""
        else:
            literal += "$" if index % 2 and piece == "$$" else piece
    return "".join(written) + (shlex.quote(literal) if literal or not written else "")
