"""Stores what attempts print."""

from dataclasses import dataclass, field, replace

from schedapp.models import sql
from schedapp.runner.spool import CHUNK_BYTES, MAX_LOG_BYTES
from schedapp.runner.task import Output

_ROWS_AT_ONCE = 32
_HALF = MAX_LOG_BYTES // 2


@dataclass(slots=True)
class LogWriter:
    """One attempt's output, held until a transaction has stored it."""

    attempt_id: int
    position: int = 0  # Where the log ends. Output from before that has been stored already.
    pending: list[Output] = field(default_factory=list)

    def add(self, output: Output) -> None:
        if output.position < self.position:
            return
        last = self.pending[-1] if self.pending and output.position == self.position else None
        is_same_chunk = last and last.stream == output.stream and output.at - last.at <= 1
        if last and is_same_chunk and len(last.data) + len(output.data) <= CHUNK_BYTES:
            last.data += output.data
        else:
            self.pending.append(replace(output))
        self.position = output.position + len(output.data)


def end_of_log(attempt_id: int) -> tuple[int, int]:
    """The position after its last stored byte, and the next line."""
    statement = "SELECT position, line, data FROM schedapp_logchunk WHERE attempt_id = ? ORDER BY position DESC LIMIT 1"
    for position, line, data in sql.query(statement, attempt_id):
        return position + len(data), line + bytes(data).count(b"\n", 0, -1) + 1
    return 0, 1


def store_logs(writers: list[LogWriter], now: int, local_now: float) -> None:
    """`local_now` is by this machine's clock. Empty each `pending` once the write transaction commits."""
    rows = [
        (
            writer.attempt_id,
            chunk.position,
            chunk.line,
            chunk.stream,
            now - round(max(local_now - chunk.at, 0) * 1e6),
            chunk.data,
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
