"""Querysets that are turned into SQL once, for requests that come by the hundred: that is most of a query's time.

This reaches into Django's compiler, so keep it for joins and shared filters. `bulk.load` reads one table's rows.
"""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

from django.db import connections
from django.db.models import Expression, Field, QuerySet

from schedapp.models.fields import to_json, to_micros

_Arguments = TypeVarTuple("_Arguments")
_Row = TypeVar("_Row")


def compiled(build: "Callable[[*_Arguments], QuerySet[Any, _Row]]") -> Callable[[*_Arguments], list[_Row]]:
    """Make a function that returns a queryset return its rows.

    It is called once in each thread, with stand-ins, so it may only pass its arguments to lookups: ids, text, times
    (from which it may take a duration) and lists for `__any`. None matches nothing, and nothing is prefetched.
    """
    own = threading.local()

    @wraps(build)
    def rows(*values: *_Arguments) -> list[_Row]:
        query: _Query | None = getattr(own, "query", None)
        if query is None or query.compiler.connection is not connections[query.queryset.db]:
            stand_ins: Any = map(_Argument, range(len(values)))
            query = own.query = _Query(build(*stand_ins))
        return query.rows(values)

    return rows


class _Argument(Expression):
    def __init__(self, place: int, less: timedelta = timedelta()) -> None:
        super().__init__(output_field=Field())
        self.place, self.less = place, less

    def __sub__(self, duration: Any) -> Any:
        return _Argument(self.place, self.less + duration)

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]

    def value_among(self, values: tuple[Any, ...], vendor: str) -> Any:
        match value := values[self.place]:
            case datetime():
                return to_micros(value - self.less)
            case list() if vendor == "sqlite":
                return to_json(value)
        return value


class _Query:
    """Django still runs it and makes its rows, so wrappers of queries, such as that of privacy, apply as ever."""

    def __init__(self, queryset: Any) -> None:
        self.queryset = queryset
        self.compiler = compiler = queryset.query.get_compiler(queryset.db)
        self._statement, self._parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda _: converters
        queryset.query.get_compiler = lambda *_, **__: compiler

    def rows(self, values: tuple[Any, ...]) -> list[Any]:
        vendor = self.compiler.connection.vendor
        given = [each.value_among(values, vendor) if type(each) is _Argument else each for each in self._parameters]
        self.compiler.as_sql = lambda: (self._statement, given)
        return list(self.queryset._iterable_class(self.queryset))
