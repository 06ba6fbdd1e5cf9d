"""A line of terminal output as HTML: its colours become classes, and everything else stays text."""

import re
from html import escape

from django.utils.safestring import SafeString
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style
from rich.text import Span

# Window titles, hyperlinks, and sequences too long to be colours. Rich would take quadratic time over the first two.
_NOT_COLOUR = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b\[[0-?]{64,}[@-~]?")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class Terminal:
    """Give it a stream's lines in order, since a colour lasts until it is reset."""

    def __init__(self, highlight: str = "") -> None:
        self._decoder = AnsiDecoder()
        self._highlight = re.compile(f"({re.escape(highlight)})", re.IGNORECASE) if highlight else None

    def html(self, line: str) -> SafeString:
        if "\x1b" not in line and not self._decoder.style:
            return SafeString(self._text(line.rpartition("\r")[2]))
        decoded = self._decoder.decode_line(_NOT_COLOUR.sub("", line))
        parts, done = [], 0
        for span in decoded.spans:
            parts += [self._text(decoded.plain[done : span.start]), self._styled(decoded.plain, span)]
            done = span.end
        return SafeString("".join(parts) + self._text(decoded.plain[done:]))

    def _styled(self, plain: str, span: Span) -> str:
        text = self._text(plain[span.start : span.end])
        names = _classes(span.style) if isinstance(span.style, Style) else ""
        return f'<span class="{names}">{text}</span>' if names else text

    def _text(self, text: str) -> str:
        text = _CONTROLS.sub("", text)
        if not self._highlight:
            return escape(text)
        pieces = map(escape, self._highlight.split(text))
        return "".join(f"<mark>{piece}</mark>" if index % 2 else piece for index, piece in enumerate(pieces))


def without_colours(line: str) -> str:
    return _CONTROLS.sub("", AnsiDecoder().decode_line(_NOT_COLOUR.sub("", line)).plain)


def _classes(style: Style) -> str:
    """Any colour becomes the nearest of eight, each of which the stylesheet keeps readable in both themes."""
    names = [f"t-{name}" for name in ("bold", "dim", "italic", "underline") if getattr(style, name)]
    colour = style.bgcolor if style.bgcolor and not style.bgcolor.is_default else style.color
    if colour and (number := colour.downgrade(ColorSystem.STANDARD).number) is not None:
        names.append(f"t-{number % 8} t-filled" if colour is style.bgcolor else f"t-{number % 8}")
    return " ".join(names)
