"""Reuses a step's output when nothing that it depends on has changed."""

import hashlib
import json

from schedapp.engine.execution.outputs import stored_outputs
from schedapp.models import sql
from schedapp.models.fields import SECOND
from schedapp.models.rows import RunRow
from schedapp.spec.conditions import CacheSpec
from schedapp.spec.step import ACTIONS, StepSpec

_CODE = {*ACTIONS, "code", "setup", "stdin", "interpreter", "image", "mounts", "user", "folder", "workdir", "env_file"}


def cache_key(run: RunRow, step: StepSpec, cache: CacheSpec) -> str:
    settings = run.settings
    time_input = settings.get("time_input")
    # Only a Python function is known to take nothing but its arguments.
    sees_due_time = not step.python or (time_input and time_input not in cache.ignored_inputs)
    facts = [
        run.job_id,
        step.name,
        cache.version or step.model_dump(mode="json", include=_CODE, exclude_none=True),
        {name: value for name, value in settings.get("inputs", {}).items() if name not in cache.ignored_inputs},
        step.env_vars | settings.get("env_vars", {}),
        step.secrets,
        _secret_versions(step),
        settings.get("custom_context"),
        stored_outputs(run.id, step),
        (run.scheduled_for, run.interval_start, settings.get("timezone")) if sees_due_time else None,
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _secret_versions(step: StepSpec) -> dict[str, int]:
    """When each was last set, which stands in for its value."""
    statement = "SELECT name, updated_at FROM schedapp_secret WHERE name IN ?"
    return dict(sql.query(statement, list(step.secrets.values()))) if step.secrets else {}


def look_up(key: str, cache: CacheSpec, now: int) -> tuple[int, str | None, str | None] | None:
    """The run that last computed this, its output and the sealed one. Only attempts that really ran hold a key."""
    rows = sql.query(
        """SELECT run_id, output, sealed_output FROM schedapp_attempt
        WHERE cache_key = ? AND finished_at >= ? AND state = 'succeeded' ORDER BY finished_at DESC LIMIT 1""",
        *(key, now - round(cache.max_age * SECOND) if cache.max_age else 0),
    )
    return rows[0] if rows else None
