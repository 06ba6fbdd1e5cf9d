"""Writes and trims the chunks of attempts' logs."""

from itertools import chain
from typing import NamedTuple

from schedapp.models import sql

_ROWS_AT_ONCE = 32


class ChunkRow(NamedTuple):
    attempt_id: int
    position: int
    line: int
    stream: str
    at: int
    data: bytes


def save_chunks(chunks: list[ChunkRow]) -> None:
    # Not `executemany`: in its pipeline PostgreSQL would never drop a frozen worker that holds the write lock.
    for start in range(0, len(chunks), _ROWS_AT_ONCE):
        batch = chunks[start : start + _ROWS_AT_ONCE]
        # After a commit whose answer was lost, the same chunks come again, perhaps longer.
        statement = f"""INSERT INTO schedapp_logchunk ({", ".join(ChunkRow._fields)})
            VALUES {", ".join(["(?, ?, ?, ?, ?, ?)"] * len(batch))}
            ON CONFLICT (attempt_id, position) DO UPDATE SET data = excluded.data"""
        sql.query(statement, *chain.from_iterable(batch))


def delete_chunks(attempt_id: int, start: int = 0, end: int = 2**62) -> None:
    """Delete the chunks that begin in this range of positions, which by default is the whole log."""
    statement = "DELETE FROM schedapp_logchunk WHERE attempt_id = ? AND position >= ? AND position < ?"
    sql.query(statement, attempt_id, start, end)


def end_of_log(attempt_id: int) -> tuple[int, int]:
    """Return the position after the log's last stored byte, and the number of its next line."""
    statement = "SELECT position, line, data FROM schedapp_logchunk WHERE attempt_id = ? ORDER BY position DESC LIMIT 1"
    for position, line, data in sql.query(statement, attempt_id):
        return position + len(data), line + bytes(data).count(b"\n", 0, -1) + 1
    return 0, 1
