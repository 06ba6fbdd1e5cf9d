"""Users and their tokens."""

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from ninja import Router, Schema

from schedapp.api.access import Needs, Request
from schedapp.engine import accounts
from schedapp.engine.access import Role
from schedapp.reports.clock import current_time

router = Router(tags=["users"])


class NewUser(Schema):
    name: str
    role: str
    password: str


class NewToken(Schema):
    user: str


@router.post("/users", auth=Needs(Role.ADMIN))
def create_user(request: Request, body: NewUser) -> dict[str, str]:
    accounts.create_user(body.name, body.role, body.password, request.auth, current_time())
    return {"name": body.name, "role": body.role}


@router.post("/tokens", auth=Needs(Role.VIEWER))
def create_token(request: Request, body: NewToken) -> dict[str, str]:
    return {"token": accounts.create_token(get_object_or_404(User, username=body.user), request.auth, current_time())}
