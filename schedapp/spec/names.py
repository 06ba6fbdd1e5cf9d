"""What a name can hold, and the one form in which it is stored and looked up."""

import re
from unicodedata import category, normalize

LONGEST_NAME = 200
# A slash would split JOB/NAME and addresses. The other signs that are left out mean something in searches or shells.
_NOT_IN_NAMES = re.compile(r"[^\w .,:@+&'()\x80-\U0010ffff-]")
_PLAIN_NAME = re.compile(rf"\w[\w.-]{{0,{LONGEST_NAME - 1}}}", re.ASCII)


def is_mark(letter: str) -> bool:
    """Return whether this is an accent or a vowel sign, which belongs to the letter before it."""
    return category(letter).startswith("M")


def composed(text: str) -> str:
    """Join accents to their letters. Text without any is left alone, as names that hold none were never normalised."""
    return text if text.isascii() or not any(map(is_mark, text)) else normalize("NFC", text)


def stored_name(typed: str) -> str:
    """Return the name to look up. Text that a database may refuse becomes empty, and so finds nothing."""
    return composed(typed) if typed.isprintable() else ""


def check_name(typed: str) -> str:
    """Return the name as it is stored, or raise `ValueError`."""
    if _PLAIN_NAME.fullmatch(typed):  # Most are, and a large deploy checks very many.
        return typed
    name = composed(typed[: 4 * LONGEST_NAME + 1])
    if not 0 < len(name) <= LONGEST_NAME:
        advice = f"use 1 to {LONGEST_NAME} characters"
    elif not re.match(r"\w", name) or name.endswith(" "):
        advice = "start with a letter or a digit, and leave no space at the end"
    elif refused := _NOT_IN_NAMES.findall(name) or [letter for letter in name if not letter.isprintable()]:
        advice = f"a name cannot hold {refused[0]!r}; use letters, digits, spaces and . , _ - : @ + & ' ( )"
    else:
        return name
    raise ValueError(f"{typed[:60]!r} will not do: {advice}")


def printable(text: str) -> str:
    """Write out, as escapes, the characters of a file's name that would break a line or cannot be stored."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
