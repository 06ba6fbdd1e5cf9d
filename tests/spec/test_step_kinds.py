"""Every kind of step has all of its parts. CONTRIBUTING.md says how to add one."""

import pytest

from schedapp.runner.prepare.step_kinds import CALLS, SCRIPTS
from schedapp.spec.step import StepSettings
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, StepKindKeys, stored_functions
from schedapp.web.editor.step_fields import KIND_FIELDS


def test_the_table_and_the_keys_of_a_step_agree():
    assert list(STEP_KINDS) == list(StepKindKeys.model_fields)
    assert StepSettings.model_fields.keys() >= KIND_SPECIFIC_SETTINGS


def test_each_kind_that_takes_a_slot_is_started_in_exactly_one_way():
    assert sorted([*SCRIPTS, *CALLS]) == sorted(key for key, kind in STEP_KINDS.items() if kind.takes_slot)


@pytest.mark.parametrize("kind", STEP_KINDS.values(), ids=STEP_KINDS)
def test_a_kind_has_the_settings_that_its_other_facts_need(kind):
    assert kind.accepts("queue") == kind.takes_slot
    assert kind.accepts("code") == (kind.stored_function is not None)


@pytest.mark.parametrize("key", STEP_KINDS)
def test_a_kind_has_fields_in_the_editor(key):
    assert any(name.partition(".")[0] == key for name in KIND_FIELDS)


def test_only_the_functions_of_job_code_are_stored():
    assert stored_functions({"python": "a:run", "setup": "b:prepare"}) == ["a:run", "b:prepare"]
    assert stored_functions({"connector": {"type": "mine", "task": "c:task"}}) == ["c:task"]
    assert stored_functions({"connector": {"type": "celery"}}) == []
    assert stored_functions({"shell": "true"}) == []
