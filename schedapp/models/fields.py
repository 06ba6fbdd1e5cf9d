"""Column types that hold the same bytes on SQLite and PostgreSQL, so that hand-written SQL serves both."""

import json
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.db.models.lookups import Exact, IsNull

from schedapp.timetable.instants import EPOCH

SECOND = 1_000_000
_MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(0, 0, micros)


_encode = json.JSONEncoder(separators=(",", ":")).encode


def to_json(value: object) -> str:
    if not value and type(value) in (dict, list):  # Half of all values, and the encoder is slow to start.
        return repr(value)
    return _encode(value)


class EpochMicrosField(models.DateTimeField):
    """An aware datetime in Python; microseconds since 1970 in the table, where plain arithmetic works on it."""

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def from_db_value(self, value: int | None, *_: object) -> datetime | None:
        return None if value is None else from_micros(value)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> int | None:
        moment = value if prepared else self.get_prep_value(value)
        return None if moment is None else to_micros(moment)


TimeField = EpochMicrosField  # As the released migration names it.


class JsonField(models.Field):
    """JSON kept as ASCII text. PostgreSQL's own JSON type would reorder keys and refuse NUL."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Any:
        if value in ("{}", "[]"):  # As in `to_json`.
            return {} if value == "{}" else []
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else to_json(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)


# Not on every field: in a project's JSON field, `__any` means the key of that name.
@models.IntegerField.register_lookup
@models.TextField.register_lookup
class AnyOf(models.Lookup):
    """`__any` is `__in` for ids or names, sent as one parameter: SQLite limits how many a statement may have."""

    lookup_name = "any"
    prepare_rhs = False

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        values = to_json(list(self.rhs)) if self.rhs_is_direct_value() else self.rhs
        return f"{column} IN (SELECT value FROM json_each(%s))", [*parameters, values]

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s)", [*parameters, list(self.rhs) if self.rhs_is_direct_value() else self.rhs]


class JsonMember(models.Func):
    """The text under one key, or NULL. Only for columns that cannot hold NUL, which PostgreSQL refuses to parse."""

    output_field = models.TextField()

    def __init__(self, field: str, key: str) -> None:
        super().__init__(field)
        self.key = key

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        column, parameters = compiler.compile(self.get_source_expressions()[0])
        return f"json_extract({column}, %s)", [*parameters, f"$.{to_json(self.key)}"]

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> Any:
        column, parameters = compiler.compile(self.get_source_expressions()[0])
        return f"({column}::jsonb ->> %s::text)", [*parameters, self.key]


def has_key(field: str, key: str, value: str | None = None) -> models.Q:
    """Match rows whose object in `field` has this key, and this text under it if `value` is given."""
    # Nothing like these is stored, and the databases would answer with an error.
    if not key or '"' in key or not key.isprintable() or "\0" in (value or ""):
        return models.Q(pk__in=[])
    member = JsonMember(field, key)
    has_it = IsNull(member, False) if value is None else Exact(member, value)
    return ~models.Q(**{field: {}}) & models.Q(has_it)  # Most are empty, and need not be parsed.


def has_label(label: str, field: str = "labels") -> models.Q:
    """Match rows labelled `key=value`, or with any value for a bare `key`."""
    key, equals, value = label.partition("=")
    return has_key(field, key, value if equals else None)
