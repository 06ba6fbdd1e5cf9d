"""Rewrites each query of a request so that it reads only what the request's user may see.

A table with private text is replaced by a `WITH` clause that blanks it in other teams' rows. That holds for the ORM and
for hand-written SQL alike, and for conditions as well as for results, so a search cannot spell the text out.
"""

import json
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar

from django.apps import apps
from django.db import connections
from django.db.models import Model

from schedapp.models import sql
from schedapp.models.fields import to_json
from schedapp.models.privacy import outlines
from schedapp.models.privacy.tables import PUBLIC, Outlined, belongs_to, stand_ins

_Item = TypeVar("_Item")
_MARK = secrets.token_hex(8)  # Stands before JSON that is yet to be cut down. No stored text can imitate it.
_TABLE = re.compile(r"(?<!')\bschedapp_\w+")
_QUERY = re.compile(r"\s*(?:(WITH(?: RECURSIVE)?)|(?=[(\s]*SELECT))", re.IGNORECASE)


@dataclass(frozen=True)
class Reader:
    teams: frozenset[int]  # Those whose private text it may see, which may include `NO_TEAM`.

    def restrict(self, statement: str, cursor: Any) -> str:
        """Return the statement to run in place of this one, on the driver's own cursor."""
        restricted = _restricted(statement, self.teams)
        if _MARK in restricted:
            cursor.row_factory = (lambda _: _outlined) if sql.is_postgres() else (lambda _, row: _outlined(row))
        return restricted


ANYBODY = Reader(frozenset())


def read_as(reader: Reader | None) -> None:
    """Set who reads, until the enclosing `sql.reading` ends. None sees everything."""
    if reader and _through_the_orm not in (wrappers := connections[sql.ALIAS].execute_wrappers):
        wrappers.insert(0, _through_the_orm)  # First, since Django removes other wrappers from the end.
    sql.reader.set(reader)


def read_later(items: Iterator[_Item]) -> Iterator[_Item]:
    """Keep the present reader for a stream, which is read after its view has returned, perhaps in another thread."""
    reader, end = sql.reader.get(), object()

    def take() -> Any:
        with sql.reading():
            read_as(reader)
            return next(items, end)

    return iter(take, end)


def _through_the_orm(execute: Callable[..., Any], statement: str, parameters: Any, many: bool, context: Any) -> Any:
    if reader := sql.reader.get():
        statement = reader.restrict(statement, context["cursor"].cursor)
    return execute(statement, parameters, many, context)


@cache
def _private_models() -> dict[str, type[Model]]:
    models = apps.get_app_config("schedapp").get_models()
    return {model._meta.db_table: model for model in models if model._meta.model_name not in PUBLIC}


@lru_cache(maxsize=1024)
def _restricted(statement: str, teams: frozenset[int]) -> str:
    if not (start := _QUERY.match(statement)):
        return statement
    words, ids = set(re.findall(r"\w+|(?<!\()\*", statement.lower())), ", ".join(map(str, teams or [-1]))
    named = sorted(words & _private_models().keys())
    views = {table: view for table in named if (view := _view_of(_private_models()[table], ids, words))}
    if not views:
        return statement
    # Or a table that is named twice would be copied whole. SQLite before 3.35 never does that, and lacks the words.
    inline = "NOT MATERIALIZED" if sql.is_postgres() or sql.connection.get_database_version() >= (3, 35) else ""
    clauses = ", ".join(f"seen_{table} AS {inline} ({view})" for table, view in views.items())
    rest = _TABLE.sub(lambda found: f"seen_{found[0]}" if found[0] in views else found[0], statement[start.end() :])
    return f"{start[1]} {clauses}, {rest}" if start[1] else f"WITH {clauses} {rest}"


def _view_of(model: type[Model], teams: str, words: set[str]) -> str | None:
    """Return what the reader sees of the table, or None if a statement with these words reads nothing private in it."""
    table, is_theirs, private = model._meta.db_table, belongs_to(model, teams), stand_ins(model)
    if private is None:
        return f"SELECT * FROM {table} own WHERE {is_theirs}"
    if "*" not in words and words.isdisjoint(private):
        return None
    columns = []
    for column in (str(field.column) for field in model._meta.concrete_fields):
        name, other = f'"{column}"', private.get(column)
        if isinstance(other, Outlined):
            other = f"CASE WHEN {other.where} THEN '{_MARK}{other.outline.__name__} ' || {name} ELSE {name} END"
        columns.append(f"CASE WHEN {is_theirs} THEN {name} ELSE {other} END AS {name}" if other else name)
    return f"SELECT {', '.join(columns)} FROM {table} own"


def _outlined(row: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(_outline(value) if type(value) is str and _MARK in value else value for value in row)


def _outline(marked: str) -> str:
    """This raises if a query has joined the JSON to other text, which could not be made safe."""
    name, _, text = marked.removeprefix(_MARK).partition(" ")
    return to_json(getattr(outlines, name)(json.loads(text)))
