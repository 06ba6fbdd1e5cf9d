"""Hands a step's output to the steps that need it.

Masking must not change what they are given. So an output that held a secret is stored twice: masked, for people, and
sealed with the installation's key, for those steps, which then mask the same secrets. A connector's handle, which it
hands on to its own next poll, is only ever sealed.
"""

import json
from typing import Any

from schedapp.engine.secrets.store import decrypt
from schedapp.models.queries.attempts import step_outputs


def open_handle(stored: str) -> str:
    return decrypt(json.loads(stored))


def upstream_outputs(run_id: int, steps: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Return the unmasked output of each of these steps, or None; and the secrets that they hold."""
    outputs, secrets = {}, []
    for name, (output, sealed) in step_outputs(run_id, steps).items():
        if sealed:
            output, its_secrets = json.loads(decrypt(sealed))
            secrets += its_secrets
        outputs[name] = json.loads(output or "null")
    return outputs, secrets
