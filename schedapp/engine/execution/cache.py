"""The key under which a step's output is reused, which covers all that the step depends on."""

import hashlib
import json

from schedapp.models import Secret
from schedapp.models.fields import to_micros
from schedapp.models.queries.attempts import step_outputs
from schedapp.models.queries.chains import outputs_of
from schedapp.models.rows import Item, RunRow
from schedapp.spec.conditions import CacheSpec
from schedapp.spec.events import EVENT_INPUTS, FILES
from schedapp.spec.step import StepSpec
from schedapp.spec.step_kinds import STEP_KINDS

_SETTINGS = {"code", "setup", "stdin", "interpreter", "image", "mounts", "user", "folder", "workdir", "env_file"}
# What `cache.version` stands in for.
_CODE = _SETTINGS | {"django_settings", "stored_files", "entrypoint"} | STEP_KINDS.keys()


def cache_key(run: RunRow, step: StepSpec, cache: CacheSpec, item: Item) -> str:
    settings = run.settings
    time_input = settings.get("time_input")
    sees_due_time = not step.kind.takes_arguments or (time_input and time_input not in cache.ignored_inputs)
    facts = [
        run.job_id,
        step.name,
        cache.version or step.model_dump(mode="json", include=_CODE, exclude_none=True),
        {name: value for name, value in settings.get("inputs", {}).items() if name not in cache.ignored_inputs},
        step.env_vars | settings.get("env_vars", {}),
        step.secrets,
        _secret_versions(step),
        settings.get("custom_context"),
        step_outputs(run.id, step.outputs_needed),
        (run.scheduled_for, run.interval_start, settings.get("timezone")) if sees_due_time else None,
        *settings.get("call", {}).get("args", ()),
    ]
    for job, each in settings.get("upstream", {}).items():  # What they gave counts, and not which runs gave it.
        attempts = each if isinstance(each, dict) else {"": each}
        stored = outputs_of(list(attempts.values()), run.job_id)
        facts.append([job, {name: stored.get(key) for name, key in attempts.items()}])
    if settings.get("has_event") and EVENT_INPUTS[FILES] in set(settings.get("given", ())) - set(cache.ignored_inputs):
        facts.append(run.id)  # A file that has changed has the same path as before.
    if item.place:  # Items that differ only in a secret look alike, so those are never reused.
        facts.append([run.id, item.place] if settings.get("sealed_items") else item.value)
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _secret_versions(step: StepSpec) -> dict[str, int]:
    """Return when each of the step's secrets was last set, which stands in for its value."""
    if not step.secrets:
        return {}
    secrets = Secret.objects.filter(name__in=step.secrets.values())
    return {name: to_micros(updated_at) for name, updated_at in secrets.values_list("name", "updated_at")}
