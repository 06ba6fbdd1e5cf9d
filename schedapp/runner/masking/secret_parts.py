"""Which parts of a secret are masked wherever they appear. docs/reference/secrets.md states the same rule for users."""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

_SHORTEST_LINE = 8
_SHORTEST_CREDENTIAL = 4
_NEIGHBOUR_CHARACTERS = 16
_FEWEST_RANDOM_CHANGES = 4
_SWITCHES = {"true", "false", "null", "none"}

_NAME = (
    r"(?:pass(?:word|wd|phrase)?|pwd?|pin|secret|token|key|credential|auth(?:orization)?|sig(?:nature)?|cookie)s?\d*"
)
_SCHEME = r"(?:bearer|basic|token) +"
# A colon before a digit belongs to a host and its port.
_FIELD = rf"""(?:{_NAME}["']?[ \t]*(?:=|:(?!\d))|password[ \t])[ \t]*+(?:{_SCHEME})?+"""
_SENSITIVE_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
# Formats disagree on where a value ends, so each reading is taken.
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        _FIELD + r'"((?:\\.|[^"\\])+)"',
        _FIELD + r"'((?:\\.|[^'\\])+)'",
        _FIELD + r"\{([^{}]+)\}",  # ODBC
        _FIELD + r"([^\s&;,]+)",
        _FIELD + r"(\S+)",
        _FIELD + r"([^;\n]+)",
        _FIELD + r"(.+)",
        rf"^{_SCHEME}(\S+)",
        r"(?:^|://)[^\s:/]*+:(?!//)([^\s@]{1,1000})@",  # user:password@host
        r"(?:^|://)[^\s:/]*+:(?!//)(\S{1,1000})@",
        r"^(?:[^\s:]++:\d++:[^\s:]++:)?[^\s:/=]++:(?!//|\d+(?:[/,]|$))(\S+)$",  # user:password, alone or as in .pgpass
    )
]
_LONG_WORDS = [re.compile(r"[A-Za-z0-9_+-]{16,}"), re.compile(r"[A-Za-z0-9_+/-]{16,}")]
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_ECHO_ESCAPE = re.compile(r"\\(0[0-7]{0,3}|[1-7][0-7]{0,2}|[abefnrtv\\])|\\c(?s:.*)")
_ECHO_CHARACTERS = dict(zip("abefnrtv\\", "\a\b\x1b\f\n\r\t\v\\", strict=True))


def sensitive_parts(secret: str) -> set[str]:
    return {*_lines(secret), *_lines(_as_echoed(secret)), *_credentials(secret)} - {""}


def _lines(text: str) -> Iterator[str]:
    """Yield the text line by line, so that a log need not hold back one line to see the next."""
    lines = [line for line in _LINE.finditer(text) if len(line[0]) >= _SHORTEST_LINE or re.search(r"\w", line[0])]
    if len(lines) < 2:
        yield text.strip()
    for number, line in enumerate(lines):
        if len(line[0]) >= _SHORTEST_LINE:
            yield line[0]
        elif len(lines) > 1:  # Alone, a short line could be any ordinary word.
            first, second = (lines[number - 1], line) if number else lines[:2]
            between = text[first.end() : second.start()]
            yield first[0][-_NEIGHBOUR_CHARACTERS:] + between + second[0][:_NEIGHBOUR_CHARACTERS]


def _as_echoed(text: str) -> str:
    """Return the text as the `echo` of dash prints it, which expands backslash escapes and stops at \\c."""

    def expand(escape: re.Match[str]) -> str:
        if not escape[1]:
            return ""
        return _ECHO_CHARACTERS.get(escape[1]) or bytes([int(escape[1], 8) % 256]).decode(errors="surrogateescape")

    return _ECHO_ESCAPE.sub(expand, text)


def _credentials(text: str) -> Iterator[str]:
    """Yield the passwords, tokens and keys inside a document, an address or a connection string."""
    if (fields := _json_fields(text)) is not None:
        for name, value in fields:
            if _SENSITIVE_NAME.search(name):
                yield from _credential(value)
            yield from _credentials(value)
        return
    for value in {value for pattern in _CREDENTIALS for value in pattern.findall(text)}:
        yield from _credential(value)
    for word in {word for pattern in _LONG_WORDS for word in pattern.findall(text)}:
        if len(_CHANGE_OF_KIND.findall(word, 0, 200)) >= _FEWEST_RANDOM_CHANGES:
            yield word


def _credential(value: str) -> Iterator[str]:
    for reading in {value, unquote(value), _as_echoed(value)}:
        bare = reading.strip().strip("\"',;")
        if len(bare) >= _SHORTEST_CREDENTIAL and bare.lower() not in _SWITCHES:
            yield from _lines(reading)


def _json_fields(text: str) -> list[tuple[str, str]] | None:
    """Return each string and number of a JSON document with the name of its field, or None if it is not JSON."""
    if not text.lstrip().startswith(("{", "[", '"')):
        return None
    try:
        waiting = [("", json.loads(text, strict=False, parse_int=str, parse_float=str))]
    except (ValueError, RecursionError):
        return None
    fields = []
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += [(name, item) for item in value]
        elif isinstance(value, str):
            fields.append((name, value))
    return fields
