"""Logs, stored as a runner and a worker would store them."""

from schedapp.engine.execution.logs import store_logs
from schedapp.runner.log_writer import LogWriter
from schedapp.runner.spool import LogCursor


class Log:
    def __init__(self, attempt_id):
        self._cursor, self._writer = LogCursor(), LogWriter(attempt_id)

    def store(self, data, stream="stdout", now=0):
        for output in self._cursor.split(stream, data.encode() if isinstance(data, str) else data, 0):
            self._writer.add(output)
        store_logs([self._writer], now, 0)
        self._writer.pending.clear()
