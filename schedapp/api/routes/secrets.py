"""Secrets. No route returns a value."""

from dataclasses import asdict
from typing import Any

from ninja import Query
from pydantic import BaseModel

from schedapp.api.access import Needs, Request
from schedapp.api.paging import Page, Paging, Term, page_by_name
from schedapp.api.router import Router
from schedapp.engine.access import Role
from schedapp.engine.secrets import store as secrets
from schedapp.models.clock import current_time
from schedapp.reports.catalog import secrets as reports
from schedapp.spec.base import Spec

router = Router(tags=["secrets"])


class SecretName(BaseModel):
    name: str


class SecretValue(Spec):
    value: str


@router.get("/secrets", auth=Needs(Role.ADMIN), response=Page[reports.SecretInUse])
def list_secrets(request: Request, paging: Query[Paging]) -> Any:
    """Names, and the jobs that use each. `is_set` is false for one that jobs name and nobody has set."""
    return page_by_name([asdict(secret) for secret in reports.list_secrets()], paging)


@router.put("/secrets/{name}", auth=Needs(Role.ADMIN), response=SecretName)
def set_secret(request: Request, name: Term, body: SecretValue) -> Any:
    """Set a secret to exactly this value."""
    return {"name": secrets.set_secret(name, body.value, request.auth, current_time()).name}


@router.delete("/secrets/{name}", auth=Needs(Role.ADMIN), response=SecretName)
def delete_secret(request: Request, name: Term, confirmed: bool = False) -> Any:
    """Delete a secret. One that jobs use needs `confirmed`."""
    secrets.delete_secret(name, request.auth, current_time(), confirmed=confirmed)
    return {"name": name}
