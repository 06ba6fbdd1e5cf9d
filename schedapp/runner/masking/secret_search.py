"""Finds secrets in bytes, however they are quoted, in a time that depends on the bytes and not on the secrets."""

import html
import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from urllib.parse import quote, quote_plus

from ahocorasick_rs import BytesAhoCorasick, Implementation

from schedapp.runner.masking.secret_parts import sensitive_parts

# Shells, JSON and Python quote by adding these. A search that skips them sees through any number of layers.
_QUOTING = b"\\'\""
_SHORTEST_WITHOUT_QUOTING = 4
# Longer text is searched for in pieces, which bounds what a stream holds back and searches again at each write.
_PIECE_BYTES = 64
_LONGEST_QUOTED_PIECE = 8 * _PIECE_BYTES
_HEAD_BYTES = 3

# What URL encoders leave as it is: Python's two ways, JavaScript's, and those of HTTP clients.
_URL_SAFE = ("", "/", "!'()*", "!#$%&'()*+,/:;=?@[]", "!$'()*,/:?@")
_GO_JSON = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}
_BASH_CONTROLS = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord(character): f"\\{letter}" for character, letter in zip("\a\b\x1b\f\n\r\t\v", "abEfnrtv", strict=True)
}
_BASH_BYTES = _BASH_CONTROLS | {code: f"\\{code:03o}" for code in range(128, 256)}


class Search:
    """Looks for many patterns at once, as if the `skipped` bytes were not in the data."""

    def __init__(self, patterns: set[bytes], skipped: bytes) -> None:
        self._patterns, self._skipped = sorted(patterns), skipped
        self._is_kept = bytes(code not in skipped for code in range(256))
        self._heads = {pattern[:size] for pattern in patterns for size in range(1, _HEAD_BYTES + 1)}
        self._spans_lines = any(b"\n" in pattern for pattern in patterns)
        self._automaton = BytesAhoCorasick(self._patterns, implementation=Implementation.ContiguousNFA)

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """Return the start and end of every match. They may overlap."""
        kept = data.translate(None, self._skipped)
        if not (matches := self._automaton.find_matches_as_indexes(kept, overlapping=True)):
            return []
        offsets = self._offsets(data, kept)
        return [(offsets[start], offsets[end - 1] + 1) for _, start, end in matches]

    def unfinished_start(self, data: bytes) -> int:
        """Return where the earliest match starts that more data could complete, or else the data's length."""
        tail = data[-_LONGEST_QUOTED_PIECE:]
        if not self._spans_lines:
            tail = tail[tail.rfind(b"\n") + 1 :]
        kept = tail.translate(None, self._skipped)
        for start in range(max(len(kept) - _PIECE_BYTES + 1, 0), len(kept)):
            if kept[start : start + _HEAD_BYTES] in self._heads and self._begins_a_pattern(kept[start:]):
                return len(data) - len(tail) + self._offsets(tail, kept)[start]
        return len(data)

    def _begins_a_pattern(self, text: bytes) -> bool:
        following = bisect_right(self._patterns, text)
        return following < len(self._patterns) and self._patterns[following].startswith(text)

    def _offsets(self, data: bytes, kept: bytes) -> Sequence[int]:
        """Return the offset in the data of each byte that was kept."""
        everything = range(len(data))
        return everything if len(kept) == len(data) else list(compress(everything, data.translate(self._is_kept)))


@lru_cache(maxsize=32)
def searches_for(secrets: frozenset[str]) -> list[Search]:
    parts = {part for secret in secrets for part in sensitive_parts(secret)}
    patterns: dict[bytes, set[bytes]] = {_QUOTING: set(), b"": set()}
    for spelling in {spelling for part in parts for spelling in _spellings(part)}:
        bare = spelling.translate(None, _QUOTING)
        if bare == spelling or len(bare) >= _SHORTEST_WITHOUT_QUOTING:
            patterns[_QUOTING].update(_pieces(bare))
        else:  # Too little would be left to tell it from ordinary text.
            patterns[b""].update(_pieces(spelling))
    return [Search(found, skipped) for skipped, found in patterns.items() if found]


def _spellings(part: str) -> set[bytes]:
    """Return the part as it is, and as each quoting writes it that does more than add backslashes and quotes."""
    data = _encode(part)
    if re.fullmatch(r"[\w.-]+", part, re.ASCII):
        return {data}
    texts = {quote_plus(data), *(quote(data, safe) for safe in _URL_SAFE), html.escape(part)}
    texts.add(" ".join(part.split()))  # As a shell prints a variable that is not in quotes.
    unicode_json = json.dumps(part, ensure_ascii=False)[1:-1]
    texts |= {unicode_json, unicode_json.translate(_GO_JSON), repr(part)[1:-1]}
    if not (part.isascii() and part.isprintable()):
        as_latin_1 = data.decode("latin-1")  # As HTTP headers are read.
        texts |= {json.dumps(part)[1:-1], ascii(part)[1:-1], repr(data)[2:-1], as_latin_1, json.dumps(as_latin_1)[1:-1]}
        texts |= {part.translate(_BASH_CONTROLS), as_latin_1.translate(_BASH_BYTES)}
    return {data, *map(_encode, texts)}


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair.
        return text.encode(errors="replace")


def _pieces(text: bytes) -> Iterator[bytes]:
    """Yield the text in pieces that overlap, so that their matches become one mask."""
    last = max(len(text) - _PIECE_BYTES, 0)
    for start in (*range(0, last, _PIECE_BYTES - 1), last):
        # One that began with a line break would hold back the end of every line.
        if piece := text[start : start + _PIECE_BYTES].lstrip(b"\r\n"):
            yield piece
