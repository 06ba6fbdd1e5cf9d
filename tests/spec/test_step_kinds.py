"""Every kind of step has all of its parts. CONTRIBUTING.md says how to add one."""

import pytest

from schedapp.runner.prepare.step_kinds import CALLS, SCRIPTS
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step import StepSettings
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, StepKindKeys, stored_functions
from schedapp.web.editor.step_fields import KIND_FIELDS


def test_the_table_and_the_keys_of_a_step_agree():
    assert list(STEP_KINDS) == list(StepKindKeys.model_fields)
    assert StepSettings.model_fields.keys() >= KIND_SPECIFIC_SETTINGS


def test_each_kind_that_takes_a_slot_is_started_in_exactly_one_way():
    assert sorted([*SCRIPTS, *CALLS, "args"]) == sorted(key for key, kind in STEP_KINDS.items() if kind.takes_slot)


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


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"args": []}, "name the image"),
        ({"manage": " "}, "start with the command's name"),
        ({"manage": "./manage.py migrate"}, "without manage.py"),
        ({"manage": "python manage.py migrate"}, "without manage.py"),
        ({"manage": "dumpdata > all.json"}, "no shell reads this"),
        ({"manage": "migrate\nclearsessions"}, "one command"),
        ({"manage": "greet 'Ann"}, "a quote is not closed"),
        ({"manage": 'report "$SCHEDAPP_DATE"'}, "write the variable as ${SCHEDAPP_DATE}"),
        ({"manage": "migrate --settings=shop.other"}, "django_settings"),
        ({"manage": "migrate", "django_settings": "settings.py"}, "such as shop.settings"),
        ({"python": "a:b", "django_settings": "shop.settings", "code": "0" * 64}, "runs in place"),
    ],
)
def test_a_step_that_would_not_do_what_it_says_is_refused(keys, advice):
    with pytest.raises(InvalidInput) as refusal:
        JobSpec.parse({"name": "job", **keys})
    assert advice in str(refusal.value)


def test_a_command_may_have_quoted_symbols_and_several_lines():
    for command in ("""shell -c 'a; b > $c' "x | y" ${WHO}""", "report \\\n  --all\n", "report\n  --all"):
        assert JobSpec.parse({"name": "job", "manage": command}).manage == command.strip()
