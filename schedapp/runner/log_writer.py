"""Gathers an attempt's output into the chunks in which it is stored."""

from dataclasses import dataclass, field, replace

from schedapp.runner.spool import CHUNK_BYTES
from schedapp.runner.task import Output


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
