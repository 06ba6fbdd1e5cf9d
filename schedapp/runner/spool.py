"""The files in which logs and outcomes wait until a worker has stored them.

An attempt's records go in files named `ID.TOKEN.SEGMENT`. The first exists before its process does, and the worker
deletes them all once the outcome is in the database.

After an upgrade a new worker reads what an old runner writes. So only ever add kinds of record, and add fields at the
end of a record, with defaults.
"""

import os
import time
from bisect import insort
from collections import defaultdict
from contextlib import suppress
from io import FileIO

from schedapp.runner.frames import frame, read_frame
from schedapp.runner.task import Claim, Cleanup, Note, Outcome, OutcomeState, Output

Record = Output | Note | Cleanup | Outcome

CHUNK_BYTES = 65_536
MAX_LOG_BYTES = 50_000_000  # A longer log keeps half of this from its start, and half from its end.
_SEGMENT_BYTES = 5_000_000
_SEGMENTS_IN_HALF = MAX_LOG_BYTES // 2 // _SEGMENT_BYTES
_MOST_UNWRITTEN_BYTES = 1_000_000
_READ_BYTES = 4_000_000  # Shared among the attempts, so that a flood of output delays no other's outcome.
_LEAST_FREE_BYTES = 32_000_000  # A flood leaves this much for the database, or a tenth of a small disk.
_BYTES_BETWEEN_DISK_CHECKS = 1_000_000
_KINDS: dict[str, type[Record]] = {"output": Output, "note": Note, "cleanup": Cleanup, "outcome": Outcome}
_NAMES = {kind: name for name, kind in _KINDS.items()}


class LogCursor:
    """Gives each piece of a log its position and line."""

    def __init__(self, position: int = 0, line: int = 1) -> None:
        self.position, self._line = position, line
        self._open_stream = ""  # The stream whose last line has no newline yet.

    def split(self, stream: str, data: bytes, at: float) -> list[Output]:
        if self._open_stream not in ("", stream):
            self._line += 1
        self._open_stream = "" if data.endswith(b"\n") else stream
        pieces = []
        for start in range(0, len(data), CHUNK_BYTES):
            piece = data[start : start + CHUNK_BYTES]
            pieces.append(Output(self.position, self._line, stream, at, piece))
            self.position += len(piece)
            self._line += piece.count(b"\n")
        return pieces


def _encode(record: Record) -> bytes:
    values = [getattr(record, name) for name in record.__slots__]
    if isinstance(record, Outcome):
        values[0] = str(record.state)  # `marshal` takes no enum.
    return frame((_NAMES[type(record)], *values))


def _read_record(file: FileIO) -> Record | None:
    if not (message := read_frame(file)):
        return None
    name, *values = message
    record = _KINDS[name](*values)
    if isinstance(record, Outcome):
        record.state = OutcomeState(record.state)
    return record


def _path(folder: str, claim: Claim, segment: int) -> str:
    return f"{folder}/{claim[0]}.{claim[1]}.{segment}"


class SpoolWriter:
    """One attempt's files. While the disk is nearly full, a long log is cut and other records wait in memory."""

    def __init__(self, folder: str, claim: Claim, log_start: tuple[int, int]) -> None:
        self._folder, self._claim, self._cursor = folder, claim, LogCursor(*log_start)
        self._segment = self._cursor.position // _SEGMENT_BYTES
        self._file: int | None = None
        self._unwritten = bytearray()
        self._check_disk_at = self._cursor.position + _BYTES_BETWEEN_DISK_CHECKS

    def open(self) -> int:
        if self._file is None:
            path = _path(self._folder, self._claim, self._segment)
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        return self._file

    def write(self, record: Record) -> None:
        self._unwritten += _encode(record)
        self.flush()

    def log(self, stream: str, data: bytes) -> None:
        for output in self._cursor.split(stream, data, time.time()):
            if output.position // _SEGMENT_BYTES > self._segment and self.flush():
                self._begin_next_segment()
            if self._has_room(output.position) and (len(self._unwritten) < _MOST_UNWRITTEN_BYTES or self.flush()):
                self.write(output)

    def flush(self) -> bool:
        """Return whether everything is in the file."""
        with suppress(OSError):
            while self._unwritten:
                del self._unwritten[: os.write(self.open(), self._unwritten)]
        return not self._unwritten

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def sync(self) -> None:
        """Make the outcome survive a power cut, unless the worker has already stored and deleted it."""
        self.close()
        with suppress(OSError):
            for path in (_path(self._folder, self._claim, self._segment), self._folder):
                file = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(file)
                finally:
                    os.close(file)

    def _has_room(self, position: int) -> bool:
        if position >= self._check_disk_at:
            with suppress(OSError):
                disk = os.statvfs(self._folder)
                if disk.f_bavail < min(_LEAST_FREE_BYTES / disk.f_frsize, disk.f_blocks / 10):
                    return False
            self._check_disk_at = position + _BYTES_BETWEEN_DISK_CHECKS
        return True

    def _begin_next_segment(self) -> None:
        self.close()
        self._segment += 1
        if (middle := self._segment - _SEGMENTS_IN_HALF - 2) >= _SEGMENTS_IN_HALF:
            with suppress(OSError):
                os.unlink(_path(self._folder, self._claim, middle))


class SpoolReader:
    def __init__(self, folder: str) -> None:
        self.has_more = False  # The last `read` stopped short of the end.
        self._folder = folder
        self._listed: dict[Claim, list[int]] = {}  # The segments that the last `read` found.
        self._read_up_to: dict[Claim, tuple[int, int]] = {}  # The segment and the offset to read on from.

    def segments(self) -> dict[Claim, list[int]]:
        found = defaultdict[Claim, list[int]](list)
        with suppress(FileNotFoundError):
            for name in os.listdir(self._folder):
                if name[0].isdecimal():
                    attempt_id, token, segment = name.split(".")
                    insort(found[int(attempt_id), int(token)], int(segment))
        return found

    def read(self) -> list[tuple[Claim, Record]]:
        """Return the records that are new since the last call."""
        self.has_more, self._listed = False, self.segments()
        share = _READ_BYTES // (len(self._listed) or 1)
        return [(claim, record) for claim in self._listed for record in self._read(claim, share)]

    def delete_stored(self, ended: set[Claim]) -> None:
        """Call once all that has been read is in the database. A running attempt keeps its first file, and its last."""
        for claim, segments in self._listed.items():
            reading = self._read_up_to.get(claim, (0, 0))[0]
            # In order, so that the outcome goes last if this is interrupted.
            for segment in segments if claim in ended else [segment for segment in segments[1:] if segment < reading]:
                with suppress(OSError):  # Whoever reads it again finds that it has been stored.
                    os.unlink(_path(self._folder, claim, segment))
        for claim in ended:
            self._read_up_to.pop(claim, None)

    def _read(self, claim: Claim, room: int) -> list[Record]:
        records = list[Record]()
        for segment in self._listed[claim]:
            at_segment, offset = max(self._read_up_to.get(claim, (0, 0)), (segment, 0))
            path = _path(self._folder, claim, segment)
            try:
                if at_segment > segment or (size := os.stat(path).st_size) == offset:
                    continue
                with open(path, "rb", buffering=0) as file:
                    file.seek(offset)
                    while room > 0 and offset < size and (record := _read_record(file)):
                        records.append(record)
                        end = file.tell()
                        room, offset = room - (end - offset), end
            except FileNotFoundError:  # The runner has just cut it from the middle.
                continue
            self._read_up_to[claim] = segment, offset
            if room <= 0:
                self.has_more = True
                break
        return records
