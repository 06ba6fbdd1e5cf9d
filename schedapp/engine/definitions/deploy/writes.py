"""What a deploy has decided to write. Deciding is most of its work, and fires need not wait for that."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial

from django.db.models import Model

from schedapp.models import sql
from schedapp.models.bulk import as_rows, give_ids


class Writes:
    """Between `hold` and `release` they are kept, in order, with their rows ready. Otherwise each is made at once."""

    def __init__(self) -> None:
        self._held: list[Callable[[], object]] | None = None
        self._unwritten = Counter[str]()  # Ids that have been given out, by table.

    def hold(self) -> None:
        self._held = []

    def release(self) -> None:
        held, self._held = self._held, None
        for write in held or ():
            write()

    def add(self, write: Callable[[], object]) -> None:
        if self._held is None:
            write()
        else:
            self._held.append(write)

    def number(self, objects: Sequence[Model]) -> None:
        """Give new objects their ids, so that others can refer to them. They hold while nobody else inserts."""
        if objects:
            table = objects[0]._meta.db_table
            used = 0 if self._held is None else self._unwritten[table]
            give_ids(objects, sql.reserve_ids(table, used + len(objects))[used:])
            self._unwritten[table] = used + len(objects)

    def insert(self, objects: Sequence[Model]) -> None:
        if objects:
            self.add(partial(sql.insert, *as_rows(objects)))

    def update(self, objects: Sequence[Model], fields: Collection[str]) -> None:
        if objects:
            table, columns, rows = as_rows(objects, fields)
            self.add(partial(sql.update, table, columns[:-1], rows))
