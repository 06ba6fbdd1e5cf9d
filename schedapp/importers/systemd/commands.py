"""systemd's quoting, specifiers and command lines, as systemd.syntax(7) and systemd.service(5) give them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from schedapp.importers.shell_words import shell_word

HOME = "${HOME}"
_WORD = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\\.|[^\s"'\\])++|(\S)""")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')|(?:\\.|[^"'\\])++""")
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPED = dict(zip(b"abfnrtvs\\\"'", b"\a\b\f\n\r\t\v \\\"'", strict=True))
_MARKS = re.compile(r"(\$\$|\$\{[A-Za-z_]\w{0,200}\})", re.ASCII)
_SYSTEM_SPECIFIERS = {
    "u": "root", "U": "0", "g": "root", "G": "0", "h": "/root",
    "t": "/run", "S": "/var/lib", "C": "/var/cache", "L": "/var/log", "E": "/etc",
}  # fmt: skip
_USER_SPECIFIERS = {"h": HOME, "C": f"{HOME}/.cache", "E": f"{HOME}/.config"}


@dataclass(frozen=True)
class Command:
    script: str
    may_fail: bool
    is_privileged: bool  # It runs as root, whatever `User` says.


class Specifiers:
    """What `%i` and its like stand for in one unit."""

    def __init__(self, unit: str, is_user_unit: bool) -> None:
        stem = unit.rpartition(".")[0]
        prefix, _, instance = stem.partition("@")
        names = {"i": instance, "p": prefix, "j": prefix.rpartition("-")[2]}
        self._values = {"%": "%", "n": unit, "N": stem, "T": "/tmp", "V": "/var/tmp", **names}
        self._values |= {key.upper(): _unescaped(name.replace("-", "/")) for key, name in names.items()}
        self._values |= {"f": "/" + (self._values["I"] or self._values["P"])}
        self._values |= _USER_SPECIFIERS if is_user_unit else _SYSTEM_SPECIFIERS

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if found[1] not in self._values:
                raise ValueError("it has a % specifier whose value is not known here; write that out, or %% for %")
            return self._values[found[1]]

        return re.sub(r"%([A-Za-z0-9%])", value, text)


def words_in(text: str) -> list[str]:
    return [_unquoted(word) for word in _raw_words(text)]


def commands_in(text: str, specifiers: Specifiers) -> Iterator[Command]:
    """Yield the commands of one `Exec` line. A lone semicolon separates them."""
    words: list[str] = []
    for raw in [*_raw_words(text), ";"]:
        if raw != ";":
            words.append(specifiers.expand(";" if raw == r"\;" else _unquoted(raw)))
        elif words:
            program = words[0].lstrip("-@:+!")
            flags = words[0].removesuffix(program)
            arguments = words[2 if "@" in flags else 1 :]  # After @, the first is only the process's name.
            written = (as_shell(word.replace("$", "$$") if ":" in flags else word) for word in [program, *arguments])
            yield Command(" ".join(written), "-" in flags, "+" in flags or flags.count("!") == 1)
            words = []


def as_shell(word: str) -> str:
    """`${NAME}` is replaced anywhere. `$NAME` is replaced only as a whole word, and is then split at its spaces."""
    if re.fullmatch(r"\$[A-Za-z_]\w*", word, re.ASCII):
        return word
    return shell_word(word, _MARKS, lambda mark: mark[2:-1])


def _raw_words(text: str) -> Iterator[str]:
    for found in _WORD.finditer(text):
        if found[1]:
            raise ValueError("a quote in it is not closed")
        yield found[0]


def _unquoted(word: str) -> str:
    return "".join(_unescaped(part[0][1:-1] if part[1] else part[0]) for part in _QUOTED.finditer(word))


def _unescaped(text: str) -> str:
    """A hexadecimal or octal escape is one byte, so a letter outside ASCII takes several."""

    def as_bytes(found: re.Match[bytes]) -> bytes:
        if len(code := found[1]) == 1:
            return bytes([_ESCAPED[code[0]]]) if code[0] in _ESCAPED else found[0]
        if code.startswith(b"u"):
            return chr(int(code[1:], 16)).encode(errors="surrogatepass")
        return bytes([int(code[1:], 16) if code.startswith(b"x") else int(code, 8)])

    return _ESCAPE.sub(as_bytes, text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
