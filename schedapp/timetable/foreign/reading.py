"""What a pasted text means to one tool."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple


class Reading(NamedTuple):
    tool: str  # Follows "Read as", such as `an AWS cron expression`.
    keys: dict[str, Any]
    notes: Sequence[str] = ()
    command: str | None = None  # The rest of a crontab's line.

    @property
    def written(self) -> str:
        """The keys as a definition file would have them."""
        return ", ".join(f"{key}: {json.dumps(value)}" for key, value in self.keys.items()).join("{}")
