"""Stores what attempts print."""

from dataclasses import dataclass, field

from schedapp.models import sql

CHUNK_BYTES = 65_536
MAX_LOG_BYTES = 50_000_000
_ROWS_AT_ONCE = 32
_HALF = MAX_LOG_BYTES // 2


@dataclass(slots=True)
class _Chunk:
    position: int
    line: int
    stream: str
    seen: float  # By the monotonic clock.
    data: bytearray


@dataclass(slots=True)
class LogWriter:
    """One attempt's output, held until a transaction has stored it."""

    attempt_id: int
    position: int = 0
    line: int = 1
    pending: list[_Chunk] = field(default_factory=list)
    _open_stream: str = ""  # The stream whose last line has no newline yet.

    @classmethod
    def resuming(cls, attempt_id: int) -> "LogWriter":
        """Carries on from what earlier polls of the same attempt printed."""
        statement = (
            "SELECT position, line, data FROM schedapp_logchunk WHERE attempt_id = ? ORDER BY position DESC LIMIT 1"
        )
        for position, line, data in sql.query(statement, attempt_id):
            return cls(attempt_id, position + len(data), line + bytes(data).count(b"\n", 0, -1) + 1)
        return cls(attempt_id)

    def add(self, stream: str, data: bytes, seen: float) -> None:
        if self._open_stream not in ("", stream):
            self.line += 1
        self._open_stream = "" if data.endswith(b"\n") else stream
        while data:
            last = self.pending[-1] if self.pending else None
            if not last or last.stream != stream or len(last.data) == CHUNK_BYTES or seen - last.seen > 1:
                last = _Chunk(self.position, self.line, stream, seen, bytearray())
                self.pending.append(last)
            room = CHUNK_BYTES - len(last.data)
            piece, data = data[:room], data[room:]
            last.data += piece
            self.position += len(piece)
            self.line += piece.count(b"\n")
        if self.position > MAX_LOG_BYTES:  # Also bounds memory while the database is away.
            self.pending = [chunk for chunk in self.pending if not self._is_cut(chunk.position)]

    def _is_cut(self, position: int) -> bool:
        return _HALF <= position < self.position - _HALF - CHUNK_BYTES


def store_logs(writers: list[LogWriter], now: int, monotonic: float) -> None:
    """Call inside `writing`, and empty each writer's `pending` once that has committed."""
    rows = [
        (
            writer.attempt_id,
            chunk.position,
            chunk.line,
            chunk.stream,
            now - round((monotonic - chunk.seen) * 1e6),
            bytes(chunk.data),
        )
        for writer in writers
        for chunk in writer.pending
    ]
    # Not `executemany`: in its pipeline PostgreSQL would never drop a frozen worker that holds the write lock.
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        batch = rows[start : start + _ROWS_AT_ONCE]
        # After a commit whose answer was lost, the same chunks come again, perhaps longer.
        sql.query(
            f"""INSERT INTO schedapp_logchunk (attempt_id, position, line, stream, at, data)
            VALUES {", ".join(["(?, ?, ?, ?, ?, ?)"] * len(batch))}
            ON CONFLICT (attempt_id, position) DO UPDATE SET data = excluded.data""",
            *(value for row in batch for value in row),
        )
    for writer in writers:
        if writer.position > MAX_LOG_BYTES:
            statement = "DELETE FROM schedapp_logchunk WHERE attempt_id = ? AND position >= ? AND position < ?"
            sql.query(statement, writer.attempt_id, _HALF, writer.position - _HALF - CHUNK_BYTES)


def discard_log(attempt_id: int) -> None:
    """A sensor keeps only its latest check's output."""
    sql.query("DELETE FROM schedapp_logchunk WHERE attempt_id = ?", attempt_id)
