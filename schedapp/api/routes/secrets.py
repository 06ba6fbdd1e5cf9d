"""Secrets. No route returns a value."""

from typing import Any

from ninja import Query
from pydantic import BaseModel

from schedapp.api.router import ADMIN, Request, Router
from schedapp.api.schemas import Page, Paging, Term, page_by_name
from schedapp.engine.secrets import store as secrets
from schedapp.reports.catalog import secrets as reports
from schedapp.spec.base import Spec

router = Router(tags=["secrets"])


class SecretName(BaseModel):
    name: str


class SecretValue(Spec):
    value: str


@router.get("/secrets", auth=ADMIN, response=Page[reports.SecretInUse])
def list_secrets(request: Request, paging: Query[Paging]) -> Any:
    """Names, and the jobs that use each. `is_set` is false for one that jobs name and nobody has set."""
    return page_by_name(reports.list_secrets(), paging)


@router.put("/secrets/{name}", auth=ADMIN, response=SecretName)
def set_secret(request: Request, name: Term, body: SecretValue) -> Any:
    """Set a secret to exactly this value."""
    return {"name": secrets.set_secret(name, body.value, request.auth, request.now).name}


@router.delete("/secrets/{name}", auth=ADMIN, response=SecretName)
def delete_secret(request: Request, name: Term, confirmed: bool = False) -> Any:
    """Delete a secret. One that jobs use needs `confirmed`."""
    secrets.delete_secret(name, request.auth, request.now, confirmed=confirmed)
    return {"name": name}
