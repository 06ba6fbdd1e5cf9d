"""Stores what attempts print."""

from dataclasses import dataclass, field, replace

from schedapp.models.fields import SECOND
from schedapp.models.queries.log_chunks import ChunkRow, delete_chunks, save_chunks
from schedapp.runner.spool import CHUNK_BYTES, MAX_LOG_BYTES
from schedapp.runner.task import Output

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
