"""Stores what attempts print."""

from schedapp.models.fields import SECOND
from schedapp.models.queries.log_chunks import ChunkRow, delete_chunks, save_chunks
from schedapp.runner.log_writer import LogWriter
from schedapp.runner.spool import CHUNK_BYTES, MAX_LOG_BYTES

_HALF = MAX_LOG_BYTES // 2


def store_logs(writers: list[LogWriter], now: int, local_now: float) -> None:
    """`local_now` is by this machine's clock. Empty each `pending` once the write transaction commits."""
    save_chunks(
        [
            ChunkRow(
                attempt_id=writer.attempt_id,
                position=output.position,
                line=output.line,
                stream=output.stream,
                at=now - round(max(local_now - output.at, 0) * SECOND),
                data=output.data,
            )
            for writer in writers
            for output in writer.pending
        ]
    )
    for writer in writers:
        if writer.position > MAX_LOG_BYTES:  # Its start and its end are kept.
            delete_chunks(writer.attempt_id, start=_HALF, end=writer.position - _HALF - CHUNK_BYTES)
