"""Hand-written SQL for the hot path, where the ORM costs twenty times what the database does.

A statement is written once: `?` is a parameter, and `IN ?` takes a list. Times are microseconds and JSON is text.
It must run on SQLite 3.31, which has no `RETURNING`, `UPDATE ... FROM` or `->>`.

PostgreSQL's statistics say that the indexes of unfinished work are empty, as they are until a burst, so it thinks
nothing of reading one whole. Write `ORDER BY ... LIMIT 1` for `min`, start no join from one, and do not add its
condition to a lookup by id. tests/engine/test_cost_of_history.py counts the rows that are read.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from functools import lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any, cast

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from schedapp.conf import app_options

if TYPE_CHECKING:
    from schedapp.models.prepared_statements import PreparedStatements
    from schedapp.models.privacy.reader import Reader

ALIAS = app_options().database
connection = cast(BaseDatabaseWrapper, ConnectionProxy(connections, ALIAS))  # Django's own is always `default`.

Row = dict[str, object]  # Values by column.
Columns = dict[str, Sequence[object]]  # The same for one or more rows at once.

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
reader: "ContextVar[Reader | None]" = ContextVar("reader", default=None)  # Unset, nothing is withheld.


@contextmanager
def reading() -> Iterator[None]:
    """Withhold nothing, until `read_as` is called; and go back to the present reader afterwards."""
    token = reader.set(None)
    try:
        yield
    finally:
        reader.reset(token)


def is_postgres() -> bool:
    return connections[ALIAS].vendor == "postgresql"


def query(statement: str, *parameters: object) -> list[Any]:
    """Run one statement and return its rows, if it has any."""
    database = connections[ALIAS]
    database.close_if_health_check_failed()  # As the ORM does, so the first request after a restart succeeds.
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors:
        cursor = database.connection.cursor()
        if restricted := reader.get():
            statement = restricted.restrict(statement, cursor)
        if database.vendor == "sqlite":
            values = [_to_json(value) if type(value) is list else value for value in parameters]
            rows: list[Any] = cursor.execute(_for_sqlite(statement), values).fetchall()
            return rows
        cursor.execute(_for_postgres(statement), parameters)
        return list(cursor.fetchall()) if cursor.rownumber is not None else []


def prepared(statement: str, *parameters: object) -> list[Any]:
    """As `query`, for a statement of every write transaction. PostgreSQL takes longer to plan one than to run it."""
    database = connections[ALIAS]
    # Only inside `write_transaction`, whose planner settings give a plan that stays good as the tables grow.
    if database.vendor == "sqlite" or not database.in_atomic_block or reader.get():
        return query(statement, *parameters)
    with database.wrap_database_errors:
        statements = _statements_of(database.connection)
        if statements.can_run:
            return statements.run(statement, parameters)
    return query(statement, *parameters)


def begin_with(script: str) -> list[Any]:
    """Run the first statements of an `atomic` block on PostgreSQL, in one round trip. Return the last one's rows."""
    database = connections[ALIAS]
    with database.wrap_database_errors:
        return _statements_of(database.connection).begin_with(script)


def exists(rows: str, *parameters: object) -> bool:
    """`rows` is a table, and any WHERE. It spares a frequent caller an ORM query that seldom finds anything."""
    return bool(query(f"SELECT 1 FROM {rows} LIMIT 1", *parameters))


def _statements_of(raw_connection: Any) -> "PreparedStatements":
    if not hasattr(raw_connection, "schedapp_statements"):
        from schedapp.models.prepared_statements import PreparedStatements  # psycopg is optional.

        raw_connection.schedapp_statements = PreparedStatements(raw_connection)
    return cast("PreparedStatements", raw_connection.schedapp_statements)


@lru_cache(maxsize=2048)
def _for_sqlite(statement: str) -> str:
    # One parameter for the whole list keeps the statement cacheable and under the limit on variables.
    return statement.replace("IN ?", "IN (SELECT value FROM json_each(?))")


@lru_cache(maxsize=2048)
def _for_postgres(statement: str) -> str:
    return statement.replace("%", "%%").replace("IN ?", "= ANY(?)").replace("?", "%s")


def insert_rows(table: str, rows: Sequence[Row]) -> None:
    """Insert rows that all have the same columns."""
    if rows:
        insert_columns(table, _as_columns(rows))


def update_rows(table: str, rows: Sequence[Row]) -> None:
    """Give each row, found by its `id`, its own values. They all have the same columns."""
    if rows:
        update_columns(table, _as_columns(rows))


def insert_columns(table: str, columns: Columns) -> None:
    names = ", ".join(columns)
    if is_postgres():
        shared, own = _as_records(columns)
        records = f"json_populate_recordset(json_populate_record(NULL::{table}, ?::json), ?::json)"
        prepared(f"INSERT INTO {table} ({names}) SELECT {names} FROM {records}", _to_json(shared), _to_json(own))
    else:
        placeholders, bound = _for_each_row(columns)
        _execute_many(f"INSERT INTO {table} ({names}) VALUES ({placeholders})", bound)


def update_columns(table: str, columns: Columns) -> None:
    changed = {name: values for name, values in columns.items() if name != "id"}
    ids, names = list(columns["id"]), ", ".join(changed)
    if is_postgres():
        shared, own = _as_records(changed)
        # Each row looks its values up by id. As a join, it could be planned to try every record against every row.
        record, values = f"json_populate_record(NULL::{table}, ?::json)", [_to_json(shared)]
        if own[0]:
            record = f"jsonb_populate_record((SELECT {record}), ?::jsonb -> {table}.id::text)"
            values.append(_to_json(dict(zip(ids, own, strict=True))))
        prepared(f"UPDATE {table} SET ({names}) = (SELECT {names} FROM {record}) WHERE id IN ?", *values, ids)
    else:
        placeholders, bound = _for_each_row(changed)
        _execute_many(f"UPDATE {table} SET ({names}) = ({placeholders}) WHERE id = ?", [*bound, ids])


def reserve_ids(table: str, size: int) -> Sequence[int]:
    """Return ids for the rows that this write transaction inserts next."""
    if is_postgres():
        statement = "SELECT nextval((SELECT pg_get_serial_sequence(?, 'id')::regclass)) FROM generate_series(1, ?)"
        return [key for (key,) in prepared(statement, table, size)]
    last = query("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?", table)[0][0]
    return range(last + 1, last + 1 + size)


def _as_columns(rows: Sequence[Row]) -> Columns:
    return dict(zip(rows[0], zip(*map(itemgetter(*rows[0]), rows), strict=True), strict=True))


def _for_each_row(columns: Columns) -> tuple[str, list[Sequence[object]]]:
    """Return SQLite's placeholders and the columns to bind. Shared values that are slow to bind become literals."""
    placeholders, bound = [], []
    for values in columns.values():
        first = values[0]
        if (first is None or isinstance(first, bool)) and values.count(first) == len(values):
            placeholders.append("NULL" if first is None else str(first))
        elif isinstance(first, StrEnum) and values.count(first) == len(values):
            placeholders.append(f"'{first}'")
        else:
            placeholders.append("?")
            bound.append(values)
    return ", ".join(placeholders), bound


def _execute_many(statement: str, columns: list[Sequence[object]]) -> None:
    database = connections[ALIAS]
    with database.wrap_database_errors:
        database.connection.executemany(statement, zip(*columns, strict=True))


def _as_records(columns: Columns) -> tuple[Row, list[Row]]:
    """Return the values that all the rows share, which in a batch is most columns, and then each row's own."""
    shared = {name: values[0] for name, values in columns.items() if values.count(values[0]) == len(values)}
    own: list[Row] = [{} for _ in next(iter(columns.values()))]
    for name in columns.keys() - shared.keys():
        for record, value in zip(own, columns[name], strict=True):
            record[name] = value
    return shared, own
