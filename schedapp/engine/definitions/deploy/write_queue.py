"""The writes that a deploy has planned, and makes once it holds the write lock."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import ParamSpec

from django.db.models import Model

from schedapp.models import sql
from schedapp.models.bulk import as_columns

_P = ParamSpec("_P")


class WriteQueue:
    """Writes that `flush` makes in order. An object's values are read when it is queued, outside the write lock."""

    def __init__(self) -> None:
        self._queued: list[Callable[[], object]] = []
        self._unwritten_ids = Counter[str]()  # By table.

    def call(self, write: Callable[_P, object], *args: _P.args, **kwargs: _P.kwargs) -> None:
        self._queued.append(partial(write, *args, **kwargs))

    def assign_ids(self, objects: Sequence[Model]) -> None:
        """Let other objects refer to these new ones. The ids are good as long as nobody else inserts in the table."""
        if objects:
            table = objects[0]._meta.db_table
            used = self._unwritten_ids[table]
            for made, key in zip(objects, sql.reserve_ids(table, used + len(objects))[used:], strict=True):
                made.pk, made._state.adding, made._state.db = key, False, sql.ALIAS
            self._unwritten_ids[table] += len(objects)

    def insert(self, objects: Sequence[Model]) -> None:
        if objects:
            self.call(sql.insert_columns, objects[0]._meta.db_table, as_columns(objects))

    def update(self, objects: Sequence[Model], fields: Collection[str]) -> None:
        if objects:
            self.call(sql.update_columns, objects[0]._meta.db_table, as_columns(objects, fields))

    def flush(self) -> None:
        for write in self._queued:
            write()
        self._queued.clear()
        self._unwritten_ids.clear()
