"""The zone of times that are typed without one and belong to no schedule."""

from typing import Annotated

import typer

Zone = Annotated[str | None, typer.Option("--tz", help="For times without an offset. Default: this machine's zone.")]


def typed_zone(given: str | None) -> str:
    """This machine's by default, since that is the clock on which commands print times."""
    from tzlocal import get_localzone_name

    return given or get_localzone_name() or "UTC"
