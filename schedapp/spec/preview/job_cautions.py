"""What is valid in a job, but will probably not do what its author expects."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from schedapp.spec.base import variable_name
from schedapp.spec.celery_tasks import NOT_CELERYS_QUEUE
from schedapp.spec.step_kinds import STEP_KINDS, kind_of
from schedapp.spec.trigger import TriggerSpec

Step = dict[str, Any]

_OUTPUT_VARIABLE = re.compile(r"(SCHEDAPP_(?:FILE_)?OUTPUT_)([A-Z0-9_]+)")
_BARE_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")
_AIRFLOW_TEMPLATE = re.compile(r"\{\{ *(\w+) *\}\}")
_VARIABLE_BY_AIRFLOW_NAME = {
    "ds": "SCHEDAPP_INTERVAL_DATE",
    "data_interval_end": "SCHEDAPP_INTERVAL_END",
    **dict.fromkeys(["ts", "data_interval_start", "logical_date", "execution_date"], "SCHEDAPP_INTERVAL_START"),
}
_READING_VARIABLES = [kind.key for kind in STEP_KINDS.values() if kind.reads_variables]


def job_cautions(steps: Sequence[Step], triggers: Sequence[TriggerSpec], old_steps: Sequence[Step]) -> Iterator[str]:
    """Yield a sentence for each. `old_steps` are those of the revision that this replaces, if there is one."""
    old_by_name, names = {step["name"]: step for step in old_steps}, {step["name"] for step in steps}
    followed = [job for trigger in triggers if trigger.after for job in trigger.after.jobs]
    for index, step in enumerate(steps):
        yield from _unset_outputs(step, followed)
        yield from _airflow_templates(step)
        if "http" in step:
            yield from _bare_variables(step, triggers)
        elif (kind := kind_of(step)) and kind.takes_slot:
            old = old_by_name.get(step["name"]) or (old_steps[index] if index < len(old_steps) else {})
            for gone in (need for need in old.get("needs", ()) if need not in names):
                yield (
                    f"Step {step['name']} no longer gets an output named {gone}. "
                    "If a script or a function reads it by that name, change that too."
                )
        if step.get("queue", "default") != "default" and leaves_celery_queue_unset([step]):
            yield f"Step {step['name']} has the queue {step['queue']}. {NOT_CELERYS_QUEUE}"
    for trigger in triggers:
        if old_steps and trigger.revision:
            yield f"The trigger {trigger.name} is pinned to revision {trigger.revision}, so edits do not reach it."


def leaves_celery_queue_unset(steps: Sequence[Step]) -> bool:
    """If so, a `queue` elsewhere in the job was probably meant for Celery."""
    connectors = [step.get("connector", {}) for step in steps]
    return any(each.get("type") == "celery" and "queue" not in each.get("config", {}) for each in connectors)


def with_outputs_renamed(step: Step, renamed: Mapping[str, str]) -> Step:
    """Return the step with the variables in its command or request following the new names of other steps."""
    variables = {variable_name(old): variable_name(new) for old, new in renamed.items()}
    text = _OUTPUT_VARIABLE.sub(lambda found: found[1] + variables.get(found[2], found[2]), _action_text(step))
    followed: Step = json.loads(text)
    return step | followed


def _action_text(step: Step) -> str:
    return json.dumps({key: step[key] for key in _READING_VARIABLES if key in step})


def _unset_outputs(step: Step, followed: list[str]) -> Iterator[str]:
    for prefix, name in dict.fromkeys(_OUTPUT_VARIABLE.findall(_action_text(step))):
        if name not in map(variable_name, [*step.get("needs", ()), *followed]):
            yield f"Step {step['name']} reads {prefix}{name}, but needs no step of that name, so it is not set."
        elif isinstance(source := step.get("for_each"), str) and name == variable_name(source):
            yield f"Step {step['name']} reads {prefix}{name}, which its items are not given. Read SCHEDAPP_ITEM."


def _airflow_templates(step: Step) -> Iterator[str]:
    for name in dict.fromkeys(_AIRFLOW_TEMPLATE.findall(_action_text(step))):
        if variable := _VARIABLE_BY_AIRFLOW_NAME.get(name):
            yield f"Step {step['name']} has Airflow's {{{{ {name} }}}}, which is not filled in. Write ${{{variable}}}."


def _bare_variables(step: Step, triggers: Sequence[TriggerSpec]) -> Iterator[str]:
    known = {*step.get("env_vars", ()), *step.get("secrets", ())}.union(*(each.env_vars for each in triggers))
    for name in dict.fromkeys(_BARE_VARIABLE.findall(_action_text(step))):
        if name in known or name.startswith("SCHEDAPP_"):
            yield f"Step {step['name']} sends ${name} as it is. To send the variable's value, write ${{{name}}}."
