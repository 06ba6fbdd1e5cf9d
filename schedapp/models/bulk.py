"""Saves many objects at once. Building their rows is most of the work, and can be done before the write lock."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from django.db import connections
from django.db.models import Model

from schedapp.models import sql
from schedapp.models.fields import EpochMicrosField, JsonField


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
