"""A line of terminal output as HTML: its colours become classes, and everything else stays text."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby

from django.utils.safestring import SafeString
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

# Window titles, hyperlinks, and sequences too long to be colours. Rich would take quadratic time over the first two.
_NOT_COLOUR = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b\[[0-?]{64,}[@-~]?")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class Terminal:
    """Give it a stream's lines in order, since a colour lasts until it is reset."""

    def __init__(self, highlight: str = "") -> None:
        self._decoder = AnsiDecoder()
        self._highlight = re.compile(re.escape(highlight), re.IGNORECASE) if highlight else None

    def html(self, line: str) -> SafeString:
        pieces = [(_CONTROLS.sub("", text), classes) for text, classes in self._pieces(line)]
        # A match may run across several colours, so it is looked for in the whole line.
        matches = self._highlight.finditer("".join(text for text, _ in pieces)) if self._highlight else ()
        marked = {position for match in matches for position in range(*match.span())}
        parts, offset = [], 0
        for text, classes in pieces:
            inner = _with_marks(text, offset, marked) if marked else escape(text)
            parts.append(f'<span class="{classes}">{inner}</span>' if classes else inner)
            offset += len(text)
        return SafeString("".join(parts))

    def _pieces(self, line: str) -> Iterator[tuple[str, str]]:
        """Yield each stretch of one style, with its classes."""
        if "\x1b" not in line and not self._decoder.style:
            yield line.rpartition("\r")[2], ""
            return
        decoded, done = self._decoder.decode_line(_NOT_COLOUR.sub("", line)), 0
        for start, end, style in decoded.spans:
            yield decoded.plain[done:start], ""
            yield decoded.plain[start:end], _classes(style) if isinstance(style, Style) else ""
            done = end
        yield decoded.plain[done:], ""


def _with_marks(text: str, offset: int, marked: set[int]) -> str:
    """Escape text that starts at `offset` in its line, and highlight the letters at the `marked` positions."""
    parts = []
    for is_marked, letters in groupby(enumerate(text, offset), lambda letter: letter[0] in marked):
        part = escape("".join(letter for _, letter in letters))
        parts.append(f"<mark>{part}</mark>" if is_marked else part)
    return "".join(parts)


def _classes(style: Style) -> str:
    """Any colour becomes the nearest of eight, each of which the stylesheet keeps readable in both themes."""
    names = [f"t-{name}" for name in ("bold", "dim", "italic", "underline") if getattr(style, name)]
    colour = style.bgcolor if style.bgcolor and not style.bgcolor.is_default else style.color
    if colour and (number := colour.downgrade(ColorSystem.STANDARD).number) is not None:
        names.append(f"t-{number % 8} t-filled" if colour is style.bgcolor else f"t-{number % 8}")
    return " ".join(names)
