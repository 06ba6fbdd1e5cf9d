"""Runs prepared statements on PostgreSQL through psycopg's lower level. A cursor takes twice the CPU time over each."""

import re
from itertools import count
from typing import Any

from psycopg import Connection, errors, generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, TransactionStatus

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"  # So that what follows a lock sees what its last holder wrote.


def is_pooled(connection: Connection[Any]) -> bool:
    """A pooler such as PgBouncer makes up the pid that it reports, and keeps nothing of a session."""
    return connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)


class PreparedStatements:
    """Those of one connection."""

    def __init__(self, connection: Connection[Any]) -> None:
        connection.prepare_threshold = None  # If psycopg had any of its own, it would drop them all at each rollback.
        self._connection, self._adapter = connection, Transformer(connection)
        self._is_pooled = is_pooled(connection)
        self._names: dict[tuple[str, object], bytes] = {}

    @property
    def can_run(self) -> bool:
        return not self._is_pooled and self._is_in_transaction()

    def begin_with(self, script: str) -> list[Any]:
        """psycopg would send BEGIN by itself, and wait for the answer."""
        self._connection.pgconn.send_query((script if self._is_in_transaction() else f"{_BEGIN}; {script}").encode())
        return self._rows()

    def run(self, statement: str, parameters: tuple[object, ...]) -> list[Any]:
        server, adapter = self._connection.pgconn, self._adapter
        values = [_as_array(value) if type(value) is list else value for value in parameters]
        dumped = adapter.dump_sequence(values, [PyFormat.TEXT] * len(values))
        if (name := self._names.get((statement, adapter.types))) is None:
            name = f"schedapp_{len(self._names)}".encode()
            server.send_prepare(name, _numbered(statement).encode(), adapter.types)
            self._rows()
            self._names[statement, adapter.types] = name
        server.send_query_prepared(name, dumped)
        return self._rows()

    def _is_in_transaction(self) -> bool:
        return self._connection.pgconn.transaction_status != TransactionStatus.IDLE

    def _rows(self) -> list[Any]:
        result = self._connection.wait(generators.execute(self._connection.pgconn))[-1]
        if result.status == ExecStatus.FATAL_ERROR:
            raise errors.error_from_result(result, self._connection.info.encoding)
        self._adapter.set_pgresult(result)
        return self._adapter.load_rows(0, result.ntuples, tuple)


def _as_array(values: list[Any]) -> object:
    """psycopg adapts a list one item at a time, and each width of integer would need a statement of its own."""
    return f"{{{str(values)[1:-1]}}}" if set(map(type, values)) <= {int} else values


def _numbered(statement: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement.replace("IN ?", "= ANY(?)"))
