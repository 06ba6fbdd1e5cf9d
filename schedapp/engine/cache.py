"""Reuses a step's output when nothing that it depends on has changed."""

import hashlib
import json
from typing import Any

from schedapp.models import sql
from schedapp.models.fields import SECOND
from schedapp.models.rows import RunRow
from schedapp.spec.conditions import CacheSpec
from schedapp.spec.step import ACTIONS, StepSpec

_CODE = {*ACTIONS, "code", "setup", "stdin", "interpreter", "image", "folder", "workdir", "env_file"}


def upstream_outputs(run_id: int, step: StepSpec) -> dict[str, Any]:
    """The outputs of the steps that this one needs, by name; None for one that has none."""
    if not step.needs:
        return {}
    statement = "SELECT step, output FROM schedapp_attempt WHERE run_id = ? AND step IN ? AND current"
    found = dict(sql.query(statement, run_id, step.needs))
    return {name: json.loads(found.get(name) or "null") for name in step.needs}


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
        upstream_outputs(run.id, step),
        run.scheduled_for if sees_due_time else None,
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def look_up(key: str, cache: CacheSpec, now: int) -> tuple[int, str | None] | None:
    """The run that last computed this, and the output. Only attempts that really ran hold a key."""
    rows = sql.query(
        """SELECT run_id, output FROM schedapp_attempt
        WHERE cache_key = ? AND finished_at >= ? AND state = 'succeeded' ORDER BY finished_at DESC LIMIT 1""",
        *(key, now - round(cache.max_age * SECOND) if cache.max_age else 0),
    )
    return rows[0] if rows else None
