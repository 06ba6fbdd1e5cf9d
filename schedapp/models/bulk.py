"""Saves many new objects at once."""

from collections.abc import Sequence
from operator import attrgetter

from django.db import connections
from django.db.models import Model

from schedapp.models import sql
from schedapp.models.fields import JsonField, TimeField


def create_all(objects: Sequence[Model]) -> None:
    """Like `bulk_create` in a write transaction, in a fraction of the time. Foreign keys must hold their ids."""
    if not objects:
        return
    options, database = objects[0]._meta, connections["default"]
    for made, key in zip(objects, sql.reserve_ids(options.db_table, len(objects)), strict=True):
        made.pk, made._state.adding, made._state.db = key, False, database.alias
    columns = []
    for field in options.concrete_fields:
        values = list(map(attrgetter(field.attname), objects))
        if field.get_internal_type() == "UUIDField":
            values = [value.hex for value in values]
        elif isinstance(field, JsonField):
            values = list(map(field.get_prep_value, values))
        elif isinstance(field, TimeField):
            values = [field.get_db_prep_value(value, database, prepared=True) for value in values]
        columns.append(values)
    names = [str(field.column) for field in options.concrete_fields]
    sql.insert(options.db_table, names, list(zip(*columns, strict=True)))
