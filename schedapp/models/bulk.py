"""Loads and saves objects without the ORM's compiler. Rows to save can be built before the write lock is taken."""

from collections.abc import Collection, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connections
from django.db.models import Model

from schedapp.models import sql
from schedapp.models.fields import EpochMicrosField, JsonField

_Row = TypeVar("_Row", bound=Model)


def load(model: type[_Row], where: str, *parameters: object) -> list[_Row]:
    """Like `filter`, but far quicker, for a query that every edit of a trigger makes."""
    select, names, converters = _reading(model)
    found, database = [], connections[sql.ALIAS]
    for row in map(list, sql.query(f"{select} WHERE {where}", *parameters)):
        for index, column, convert in converters:
            row[index] = convert(row[index], column, database)
        found.append(model.from_db(sql.ALIAS, names, row))
    return found


def refresh(row: Model, stored: Model | None = None) -> None:
    """Like `refresh_from_db`, through `load`. Or take the values and related rows of a copy that was just read."""
    stored = stored or load(type(row), "id = ?", row.pk)[0]
    vars(row).pop("_prefetched_objects_cache", None)
    for field in row._meta.concrete_fields:
        setattr(row, field.attname, getattr(stored, field.attname))
    row._state.fields_cache = stored._state.fields_cache


@cache
def _reading(model: type[Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    table, fields, database = model._meta.db_table, model._meta.concrete_fields, sql.connection
    converters = [
        (index, column, convert)
        for index, column in enumerate(field.get_col(table) for field in fields)
        for convert in (*database.ops.get_db_converters(column), *column.get_db_converters(database))
    ]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"SELECT {columns} FROM {table}", [field.attname for field in fields], converters


def save_fields(objects: Sequence[Model], names: Collection[str]) -> None:
    """Like `bulk_update`, whose CASE expressions take time that grows with the square of the batch."""
    if objects:
        sql.update_columns(objects[0]._meta.db_table, as_columns(objects, names))


def insert_all(objects: Sequence[Model]) -> None:
    """Like `bulk_create`, but quicker, and without setting their ids."""
    if objects:
        sql.insert_columns(objects[0]._meta.db_table, as_columns(objects))


def as_columns(objects: Sequence[Model], names: Collection[str] = ()) -> sql.Columns:
    """Return the values to store for the named fields, or for all; with the ids, if the objects have them."""
    options, database = objects[0]._meta, connections[sql.ALIAS]
    fields = [
        field for field in options.concrete_fields if not field.primary_key and (not names or field.name in names)
    ]
    if objects[0].pk:
        fields.append(options.pk)
    columns: sql.Columns = {}
    for field in fields:
        values = list(map(attrgetter(field.attname), objects))
        if field.get_internal_type() == "UUIDField":
            values = [value.hex for value in values]
        elif isinstance(field, JsonField):
            values = list(map(field.get_prep_value, values))
        elif isinstance(field, EpochMicrosField):
            values = [field.get_db_prep_value(value, database, prepared=True) for value in values]
        columns[str(field.column)] = values
    return columns
