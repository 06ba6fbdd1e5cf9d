"""What roles below editor may not read."""

from typing import Any

from schedapp.models.privacy.outlines import HIDDEN

_PRIVATE_MAPS = ("env_vars", "headers")


def hidden(data: Any) -> Any:
    """Return a copy of plain data without the values of any `env_vars` or `headers` in it, however deep."""
    if isinstance(data, list):
        return [hidden(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: dict.fromkeys(value, HIDDEN) if key in _PRIVATE_MAPS and isinstance(value, dict) else hidden(value)
        for key, value in data.items()
    }
