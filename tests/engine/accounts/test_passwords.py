"""Hashing is slow on purpose, so no fire may wait for it."""

import pytest
from django.contrib.auth import base_user
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import connection

from schedapp.engine.accounts import first_admin, passwords, users
from tests.support.world import ADMIN

PASSWORD = "a long and unusual phrase"


def by_setup(now):
    token = first_admin.setup_path().partition("=")[2]
    return lambda password: first_admin.create_first_admin(token, "owner", password, now)


def by_link(now):
    token = passwords.password_path(users.create_user("owner", "viewer", None, ADMIN, now)).partition("=")[2]
    return lambda password: passwords.use_link(token, password, now)


def by_administrator(now):
    user = users.create_user("owner", "viewer", None, ADMIN, now)
    return lambda password: users.update_user(user, ADMIN, now, role="editor", password=password)


@pytest.fixture
def while_hashing(monkeypatch):
    make_password = base_user.make_password

    def arrange(happen):
        def hash_after(password):
            monkeypatch.setattr(base_user, "make_password", make_password)
            happen()
            return make_password(password)

        monkeypatch.setattr(base_user, "make_password", hash_after)

    return arrange


@pytest.mark.parametrize("way", [by_setup, by_link, by_administrator])
def test_a_password_is_hashed_outside_the_write_lock(world, while_hashing, way):
    choose, outside, depths = way(world.now), len(connection.atomic_blocks), []
    while_hashing(lambda: depths.append(len(connection.atomic_blocks)))
    choose(PASSWORD)
    assert depths == [outside]
    assert User.objects.get().check_password(PASSWORD)


@pytest.mark.parametrize("way", [by_setup, by_link])
def test_a_link_that_is_used_meanwhile_works_only_once(world, while_hashing, way):
    choose = way(world.now)
    while_hashing(lambda: choose(PASSWORD))
    with pytest.raises(PermissionDenied):
        choose("another unusual phrase")
    assert User.objects.get().check_password(PASSWORD)
