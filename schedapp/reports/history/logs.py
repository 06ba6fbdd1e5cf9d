"""An attempt's log, in pieces of bounded size. A cursor is a byte position."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from django.db.models import F, Max, Min, QuerySet, Sum
from django.db.models.functions import Length

from schedapp.models import Attempt, LogChunk, Setting
from schedapp.models.fields import to_micros
from schedapp.models.installation import REMOVED_UNTIL

PAGE_LINES = 500
_PAGE_BYTES = 262_144
_LINE_BYTES = 16_384  # A longer line comes as several pieces with one number.
_CHUNKS_AT_ONCE = 32
_WHY_CUT = "a log beyond 50 MB keeps only its head and tail"
# Window titles and links; colours and cursor movements; the choice of a character set; and any shorter escape.
_ESCAPES = re.compile(r"\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]|\(.|[0-Z\\^_])")
_CONTROLS = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\x7f]")


@dataclass(slots=True)
class LogLine:
    """Two pieces with the same `number` are parts of one line. Its bytes run from `position` up to `end`."""

    number: int
    position: int
    at: datetime
    stream: str
    data: bytes
    cut_before: int = 0  # Bytes dropped just before it, because the log passed its limit.

    @property
    def end(self) -> int:
        return self.position + len(self.data)

    @property
    def text(self) -> str:
        """The line without its newline. Terminal escapes are still in it."""
        return self.data.decode(errors="replace").rstrip("\r\n").replace("\0", "\ufffd")

    @property
    def shown_text(self) -> str:
        """The line as a terminal leaves it: without escapes, and in its last state if it redrew itself."""
        return without_escapes(self.text.rpartition("\r")[2])


@dataclass(frozen=True)
class LogPage:
    lines: list[LogLine]
    start: int  # For `log_before`; 0 at the top of the log.
    end: int  # For `log_after`.
    has_more: bool  # More than this was already stored after it.


def without_escapes(text: str) -> str:
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def log_after(attempt_id: int, cursor: int = 0, stream: str = "") -> LogPage:
    lines, end, size = list[LogLine](), cursor, 0
    for line in _lines(_chunks(attempt_id, cursor), cursor):
        if len(lines) == PAGE_LINES or size >= _PAGE_BYTES:
            return LogPage(lines, cursor, end, True)
        end = line.end
        if stream in ("", line.stream):
            lines.append(line)
            size += len(line.data)
    return LogPage(lines, cursor, end, False)


def log_before(attempt_id: int, cursor: int | None = None, stream: str = "") -> LogPage:
    """Return the lines that end at the cursor or, without one, the log's last lines."""
    chunks = LogChunk.objects.filter(attempt_id=attempt_id)
    if cursor is not None:
        chunks = chunks.filter(position__lt=cursor)
    if stream:
        chunks = chunks.filter(stream=stream)
    taken, size, newlines = deque[LogChunk](), 0, 0
    for chunk in _newest_first(chunks):
        taken.appendleft(chunk)
        data = bytes(chunk.data)[: None if cursor is None else cursor - chunk.position]
        size, newlines = size + len(data), newlines + data.count(b"\n")
        if size > _PAGE_BYTES or newlines > PAGE_LINES:
            break
    lines = deque(_lines(taken, 0, cursor, whole=not stream), PAGE_LINES)
    if not lines:
        return LogPage([], 0, cursor or 0, False)
    if lines[0].position == taken[0].position:
        lines[0].cut_before = 0 if stream else _cut_before(attempt_id, lines[0].position)
    return LogPage(list(lines), lines[0].position, lines[-1].end, cursor is not None)


def position_of_line(attempt_id: int, number: int) -> int | None:
    """Return the cursor at which that line starts, or the first stored line after it."""
    chunks = LogChunk.objects.filter(attempt_id=attempt_id, line__lt=number).order_by("-position")
    start = chunks.values_list("position", flat=True).first() or 0
    return next((line.position for line in _lines(_chunks(attempt_id, start), start) if line.number >= number), None)


def search_log(attempt_id: int, text: str, stream: str = "") -> list[LogLine]:
    """Return the first lines that show the text, in any letter case."""
    wanted = text.casefold()

    def matches() -> Iterator[LogLine]:
        # Splitting into lines is the slow part, so many lines are searched at once first.
        for chunks, start, end in _stretches_of_whole_lines(attempt_id):
            data = b"".join(chunk.data for chunk in chunks)[start - chunks[0].position :]
            if wanted in without_escapes(data.decode(errors="replace")).casefold():
                for line in _lines(chunks, start, end, whole=False):
                    if stream in ("", line.stream) and wanted in line.shown_text.casefold():
                        yield line

    return list(islice(matches(), PAGE_LINES))


def unsearched_notice(attempt: Attempt) -> str:
    """Return a sentence about each part of the log that a search cannot see."""
    stored = LogChunk.objects.filter(attempt=attempt).aggregate(
        start=Min("position"), end=Max(F("position") + Length("data")), size=Sum(Length("data"))
    )
    cut = stored["end"] - stored["start"] - stored["size"] if stored["size"] else 0
    middle = f"{cut:,} bytes from the middle could not be searched: {_WHY_CUT}." if cut > 0 else ""
    return f"{removal_notice(attempt)} {middle}".strip()


def download_log(attempt: Attempt) -> Iterator[bytes]:
    position = first_position(attempt.pk) or 0
    if notice := removal_notice(attempt):
        yield f"[{notice}]\n".encode()
    for chunk in _chunks(attempt.pk, 0):
        if chunk.position > position:
            yield f"\n[{cut_notice(chunk.position - position)}]\n".encode()
        yield bytes(chunk.data)
        position = chunk.position + len(chunk.data)


def cut_notice(size: int) -> str:
    return f"{size:,} bytes are left out here: {_WHY_CUT}"


def first_position(attempt_id: int) -> int | None:
    """Return where the stored part of the log starts, if there is any."""
    chunks = LogChunk.objects.filter(attempt_id=attempt_id)
    return chunks.order_by("position").values_list("position", flat=True).first()


def removal_notice(attempt: Attempt, cursor: int = 0) -> str:
    """Return a sentence if output after the cursor was removed to keep the disk from filling."""
    first = first_position(attempt.pk)
    if not attempt.started_at or (first is not None and first <= cursor):
        return ""
    if to_micros(attempt.started_at) > (Setting.read(REMOVED_UNTIL) or 0):
        return ""
    if first:
        return f"The first {first:,} bytes of this log were removed because the disk was nearly full."
    return "Whatever it printed was removed because the disk was nearly full."


def _cut_before(attempt_id: int, position: int) -> int:
    before = LogChunk.objects.filter(attempt_id=attempt_id, position__lt=position).order_by("-position").first()
    return position - before.position - len(before.data) if before else 0


def _chunks(attempt_id: int, cursor: int) -> Iterator[LogChunk]:
    """Yield chunks from the one that holds the cursor, in short queries, so that no reader keeps a transaction open."""
    chunks = LogChunk.objects.filter(attempt_id=attempt_id)
    start = chunks.filter(position__lte=cursor).order_by("-position").values_list("position", flat=True).first() or 0
    while batch := list(chunks.filter(position__gte=start).order_by("position")[:_CHUNKS_AT_ONCE]):
        yield from batch
        if len(batch) < _CHUNKS_AT_ONCE:
            return
        start = batch[-1].position + 1


def _stretches_of_whole_lines(attempt_id: int) -> Iterator[tuple[list[LogChunk], int, int | None]]:
    """Yield a few chunks at a time, with the positions between which they hold whole lines not yet yielded."""
    chunks, start = list[LogChunk](), 0
    for chunk in _chunks(attempt_id, 0):
        if not chunks:
            start = chunk.position
        chunks.append(chunk)
        whole = bytes(chunk.data).rfind(b"\n") + 1
        if whole or len(chunks) >= _CHUNKS_AT_ONCE:
            end = chunk.position + (whole or len(chunk.data))
            yield chunks, start, end
            chunks, start = [chunk], end
    if chunks:
        yield chunks, start, None


def _newest_first(chunks: QuerySet[LogChunk]) -> Iterator[LogChunk]:
    batch = list(chunks.order_by("-position")[:2])  # Two large chunks fill a page.
    while batch:
        yield from batch
        batch = list(chunks.filter(position__lt=batch[-1].position).order_by("-position")[:_CHUNKS_AT_ONCE])


def _lines(chunks: Iterable[LogChunk], start: int, end: int | None = None, whole: bool = True) -> Iterator[LogLine]:
    """Split chunks into lines. `whole` says that no chunk was filtered out, so that a hole in them is a cut."""
    line, expected = None, None
    for chunk in chunks:
        data = bytes(chunk.data)[: None if end is None else end - chunk.position]
        offset = min(max(start - chunk.position, 0), len(data))
        number = chunk.line + data.count(b"\n", 0, offset)
        cut = chunk.position - expected if whole and expected is not None else 0
        expected = chunk.position + len(data)
        while offset < len(data):
            stop = min(data.find(b"\n", offset) + 1 or len(data), offset + _LINE_BYTES)
            piece = LogLine(number, chunk.position + offset, chunk.at, chunk.stream, data[offset:stop], cut)
            if line and (line.number, line.end) == (number, piece.position):
                # A line that is full keeps its whole characters, and any other is joined to the piece.
                kept = codecs.utf_8_decode(line.data, "replace", False)[1] if len(line.data) >= _LINE_BYTES else 0
                piece.position, piece.data = line.position + kept, line.data[kept:] + piece.data
                if not kept:
                    piece.at, piece.cut_before = line.at, line.cut_before
                line.data = line.data[:kept]
            if line and line.data:
                yield line
            line, offset, cut = piece, stop, 0
            number += data[stop - 1] == ord("\n")
    if line:
        yield line
