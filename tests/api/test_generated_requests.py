"""Schemathesis sends every route requests made from the OpenAPI document, both fitting and not."""

import json

import pytest
import schemathesis
from django.core.serializers.json import DjangoJSONEncoder
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from schedapp.api.root import api as root
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.users import create_token
from schedapp.models.clock import current_time

DOCUMENT = json.loads(json.dumps(root.get_openapi_schema(path_prefix="/api/v1/"), cls=DjangoJSONEncoder))
# Channels send messages to the addresses that they are given.
OPERATIONS = [(path, method) for path, item in DOCUMENT["paths"].items() for method in item if "/channels/" not in path]
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def schema():
    loaded = schemathesis.openapi.from_dict(DOCUMENT)
    loaded.config.generation.update(with_security_parameters=False)  # Every request carries the real token.
    loaded.app = get_wsgi_application()
    for signal in (request_started, request_finished):  # Or the test's transaction would be closed.
        signal.disconnect(close_old_connections)
    yield loaded
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_replies_fit_the_document(schema, world, user_with, path, method):
    world.deploy({"pools": {"t": 1}, "calendars": {"t": {"weekends": True}}, "schedules": {"t": {"every": 60}}}, "s")
    world.schedule(schedule="t")
    [attempt] = world.work("+1m")
    real = {"job": "job", "name": "t", "number": 1, "run_id": attempt.run.id, "attempt_id": attempt.id}
    headers = {"Authorization": f"Bearer {create_token(user_with('admin'), SYSTEM, current_time())}"}
    strategies = [schema[path][method].as_strategy(generation_mode=mode) for mode in GenerationMode]

    @settings(max_examples=4, phases=[Phase.generate])
    @given(st.one_of(strategies), st.booleans())
    def check(case, is_made_up):
        if case.path_parameters and not is_made_up:
            case.path_parameters = {name: real.get(name, value) for name, value in case.path_parameters.items()}
        with transaction.atomic():
            response = case.call(headers=headers)
            transaction.set_rollback(True)
        assert response.status_code not in (401, 403)  # Or nothing behind the door was tried.
        if response.status_code != 404:  # A made-up path may match no route at all.
            case.validate_response(response, checks=CHECKS)

    check()
