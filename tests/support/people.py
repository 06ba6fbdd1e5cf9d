"""Users of each role, signed in to the pages or holding a token."""

import pytest
from django.test import Client

from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.users import create_token, create_user
from schedapp.models.clock import current_time

PASSWORD = "plum-orbit-4-window"


@pytest.fixture
def user_with(db):
    made = {}

    def user(role):
        if role not in made:
            made[role] = create_user(role, role, PASSWORD, SYSTEM, current_time())
        return made[role]

    return user


@pytest.fixture
def pages(user_with):
    """`pages("viewer").get("/")`"""

    def signed_in(role="admin"):
        client = Client()
        client.force_login(user_with(role))
        return client

    return signed_in


@pytest.fixture
def api(user_with):
    """`api("viewer").get("/api/v1/jobs")`"""

    def with_token(role="admin"):
        return Client(headers={"Authorization": f"Bearer {create_token(user_with(role), SYSTEM, current_time())}"})

    return with_token
