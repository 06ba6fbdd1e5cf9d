"""SQLite returns rows backwards wherever a query leaves their order open.

PostgreSQL usually returns them as they were inserted, but not always. Code or a test that counts on that order would
fail there once in a while, and so fails here every time.
"""

from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models import F
from django.db.models.sql import Query
from django.db.models.sql.compiler import SQLCompiler

_order_as_written = SQLCompiler._order_by_pairs


def pytest_sessionstart():
    if connection.vendor == "sqlite":
        connection_created.connect(_reverse_unordered_rows)
        SQLCompiler._order_by_pairs = _with_ties_reversed


def _reverse_unordered_rows(connection, **_):
    connection.connection.execute("PRAGMA reverse_unordered_selects = ON")


def _with_ties_reversed(compiler):
    order, query = list(_order_as_written(compiler)), compiler.query
    is_plain = type(query) is Query and not (query.distinct or query.group_by or query.combinator or query.subquery)
    return [*order, (F("pk").desc(), False)] if order and is_plain else order
