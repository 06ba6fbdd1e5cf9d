"""Hands a step's output to the steps that need it.

Masking must not change what they are given. So an output that held a secret is stored twice: masked, for people, and
sealed with the installation's key, for those steps, which then mask the same secrets. A connector's handle, which it
hands on to its own next poll, is only ever sealed.
"""

import json
from typing import Any

from schedapp.models import sql
from schedapp.spec.step import StepSpec


def seal(unmasked: tuple[str, list[str]]) -> str:
    from schedapp.engine.secrets.store import encrypt  # Megabytes that a process with no secrets need not spend.

    return encrypt(json.dumps(unmasked))


def seal_handle(handle: str) -> str:
    """A connector's handle, as JSON for its column. It may hold a secret, and masking would spoil it."""
    from schedapp.engine.secrets.store import encrypt

    return json.dumps(encrypt(handle))


def open_handle(sealed: str) -> str:
    from schedapp.engine.secrets.store import decrypt

    return decrypt(json.loads(sealed))


def stored_outputs(run_id: int, step: StepSpec) -> dict[str, tuple[str | None, str | None]]:
    """For each step that this one needs: its output as JSON text, and the sealed one."""
    if not step.needs:
        return {}
    statement = "SELECT step, output, sealed_output FROM schedapp_attempt WHERE run_id = ? AND step IN ? AND current"
    found = {name: (output, sealed) for name, output, sealed in sql.query(statement, run_id, step.needs)}
    return {name: found.get(name, (None, None)) for name in step.needs}


def upstream_outputs(run_id: int, step: StepSpec) -> tuple[dict[str, Any], list[str]]:
    """The true outputs by step, with None for one that has none; and the secrets that they hold."""
    outputs, secrets = {}, []
    for name, (output, sealed) in stored_outputs(run_id, step).items():
        if sealed:
            from schedapp.engine.secrets.store import decrypt

            output, held = json.loads(decrypt(sealed))
            secrets += held
        outputs[name] = json.loads(output or "null")
    return outputs, secrets
