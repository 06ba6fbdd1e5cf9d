"""Moving up from one machine."""

from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.failure import Failure
from schedapp.cli.local import load_django, local_actor, open_installation
from schedapp.spec.problems import InvalidInput

app = typer.Typer()


@app.command("copy-from-sqlite")
def copy_from_sqlite(
    file: Annotated[Path | None, typer.Argument(help="The SQLite database; by default the one in the home.")] = None,
) -> None:
    """Copy everything into the empty PostgreSQL database that SCHEDAPP_DATABASE_URL names."""
    load_django()
    from django.conf import settings
    from django.db import DatabaseError

    from schedapp.engine import relocate
    from schedapp.models import sql
    from schedapp.reports.clock import current_time

    if not sql.is_postgres():
        raise InvalidInput("Set SCHEDAPP_DATABASE_URL to the PostgreSQL database to copy into.")
    path = file or Path(settings.SCHEDAPP_HOME) / "schedapp.db"
    if not path.is_file():
        raise InvalidInput(f"There is no SQLite database at {path}. Give its path, or set SCHEDAPP_HOME.")
    open_installation()
    try:
        counts = relocate.copy_from_sqlite(path, local_actor(), current_time())
    except (relocate.CannotCopy, DatabaseError) as error:
        raise Failure(f"Nothing was copied. {error}") from None
    print(f"Copied {sum(counts.values()):,} rows of {len(counts)} tables. {path} is unchanged.")
    print("Give every machine this SCHEDAPP_DATABASE_URL, and this home's key as SCHEDAPP_SECRET_KEY.")
