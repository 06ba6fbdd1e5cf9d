"""Keeps an unforeseen fault with one trigger, run or backfill from stopping the work for all the others."""

import logging
from collections.abc import Callable
from typing import TypeVar

from django import db
from django.db import transaction

from schedapp.models import Trigger, sql

log = logging.getLogger(__name__)

_Item = TypeVar("_Item")
# Classes of SQLSTATE: not supported, too many rows, bad data, a broken constraint, and over a limit.
_STATES_OF_BAD_DATA = ("0A", "21", "22", "23", "54")


def is_outage(error: Exception) -> bool:
    """Whether the database itself is at fault, so that the same work will succeed later.

    The class of the exception does not tell: a value that is too large for an index is an `OperationalError`.
    """
    if not isinstance(error, db.Error) or isinstance(error, db.IntegrityError | db.DataError):
        return False
    if state := getattr(error.__cause__, "sqlstate", None):
        return not state.startswith(_STATES_OF_BAD_DATA)
    if name := getattr(error.__cause__, "sqlite_errorname", None):
        return bool(name != "SQLITE_ERROR")  # Locks, the disk and damage have codes of their own.
    return isinstance(error, db.OperationalError | db.InterfaceError | transaction.TransactionManagementError)


def isolate(items: list[_Item], work: Callable[[list[_Item]], object], give_up: Callable[[_Item, str], object]) -> None:
    """Do the work, halving the batch until only the items that raise are left to give up on.

    It costs a savepoint, so firing and finishing turn to it only after a plain try has failed.
    """
    if not items:
        return
    try:
        with transaction.atomic(sql.ALIAS):
            work(items)
    except Exception as error:
        if is_outage(error):
            raise
        if len(items) == 1:
            log.exception("One piece of work was set aside, and the rest carries on.")
            give_up(items[0], describe_fault(error))
        else:
            half = len(items) // 2
            isolate(items[:half], work, give_up)
            isolate(items[half:], work, give_up)


def describe_fault(error: Exception) -> str:
    """Only the kind of error, since its text may hold values that a viewer must not see."""
    return f"an unexpected {type(error).__name__}, which the server's log describes"


def flag_trigger(trigger_id: int, fault: str, **other_fields: object) -> None:
    Trigger.objects.filter(pk=trigger_id).update(problem=f"The scheduler was held up by {fault}.", **other_fields)
