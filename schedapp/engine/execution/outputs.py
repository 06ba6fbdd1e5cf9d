"""Hands a step's output to the steps that need it, and a run's to the runs that follow it.

Masking must not change what they are given. So an output that held a secret is stored twice: masked, for people, and
sealed with the installation's key, for those steps, which then mask the same secrets. A connector's handle, which it
hands on to its own next poll, is only ever sealed.
"""

import json
from typing import Any

from django.db.models import Q

from schedapp.engine.secrets.store import decrypt
from schedapp.models import Attempt, ItemBatch
from schedapp.models.enums import AttemptState
from schedapp.models.queries.attempts import step_outputs
from schedapp.models.queries.chains import outputs_of

FORGOTTEN = ""  # In place of a sealed output that must not be kept.


def forget_secrets(job_id: int) -> None:
    """Keep only the masked outputs of a job that changes team, including those that are still to be reported."""
    may_report = Q(state__in=[AttemptState.RUNNING, AttemptState.LOST])
    attempts = Attempt.objects.filter(Q(sealed_output__isnull=False) | may_report, run__job=job_id)
    attempts.update(sealed_output=FORGOTTEN, cache_key=None)
    ItemBatch.objects.filter(fan_out__run__job=job_id).update(sealed_items=None)


def open_handle(stored: str) -> str:
    return decrypt(json.loads(stored))


def upstream_outputs(run_id: int, steps: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Return the unmasked output of each of these steps, or None; and the secrets that they hold."""
    return _opened(step_outputs(run_id, steps))


def followed_outputs(job_id: int, upstream: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The same for the jobs in a run's `upstream`. The output of a job of several steps is theirs, by name."""
    ids = [key for each in upstream.values() for key in (each.values() if isinstance(each, dict) else [each])]
    opened, secrets = _opened(outputs_of(ids, job_id))
    outputs = {
        job: {step: opened.get(key) for step, key in each.items()} if isinstance(each, dict) else opened.get(each)
        for job, each in upstream.items()
    }
    return outputs, secrets


def _opened(stored: dict[Any, tuple[str | None, str | None]]) -> tuple[dict[Any, Any], list[str]]:
    outputs, secrets = {}, []
    for name, (output, sealed) in stored.items():
        if sealed:
            output, its_secrets = json.loads(decrypt(sealed))
            secrets += its_secrets
        outputs[name] = json.loads(output or "null")
    return outputs, secrets
