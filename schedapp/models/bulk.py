"""Saves many objects at once. Building their rows is most of the work, and can be done before the write lock."""

from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any

from django.db import connections
from django.db.models import Model

from schedapp.models import sql
from schedapp.models.fields import EpochMicrosField, JsonField


def save_fields(objects: Sequence[Model], names: Collection[str]) -> None:
    """Like `bulk_update`, whose CASE expressions take time that grows with the square of the batch."""
    if objects:
        table, columns, rows = as_rows(objects, names)
        sql.update(table, columns[:-1], rows)


def give_ids(objects: Sequence[Model], ids: Sequence[int]) -> None:
    for made, key in zip(objects, ids, strict=True):
        made.pk, made._state.adding, made._state.db = key, False, "default"


def as_rows(objects: Sequence[Model], names: Collection[str] = ()) -> tuple[str, list[str], list[tuple[Any, ...]]]:
    """The table, its columns and the rows, of the named fields or all. The id, if they have one, is last."""
    options, database = objects[0]._meta, connections["default"]
    fields = [
        field for field in options.concrete_fields if not field.primary_key and (not names or field.name in names)
    ]
    fields += [options.pk] if objects[0].pk else []
    columns = []
    for field in fields:
        values = list(map(attrgetter(field.attname), objects))
        if field.get_internal_type() == "UUIDField":
            values = [value.hex for value in values]
        elif isinstance(field, JsonField):
            values = list(map(field.get_prep_value, values))
        elif isinstance(field, EpochMicrosField):
            values = [field.get_db_prep_value(value, database, prepared=True) for value in values]
        columns.append(values)
    return options.db_table, [str(field.column) for field in fields], list(zip(*columns, strict=True))
