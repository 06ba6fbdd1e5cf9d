"""Hides secrets in what a job prints and returns, before any of it is stored."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

MASK = b"***"
_SHORTEST_LINE = 8


def _spellings(secret: str) -> set[str]:
    return {
        *(secret, secret.strip(), quote(secret), quote(secret, safe=""), quote_plus(secret)),
        # As HTTP clients leave it in an address: they quote only what they must.
        *(quote(secret, safe=safe) for safe in ("!#$%&'()*+,/:;=?@[]", "!$'()*,/:?@")),
        *(json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]),
        *(repr(secret)[1:-1], repr(secret.encode())[2:-1]),
        # As shells write it for `set -x`, `set` and `export -p`.
        *(secret.replace("'", "'\\''"), secret.replace("'", "'\"'\"'"), re.sub(r'([\\"$`])', r"\\\1", secret)),
    }


class Masker:
    """For one stream. It holds back only a tail that could be the start of a secret."""

    def __init__(self, secrets: list[str]) -> None:
        # Also as they look once quoted, and each longer line of one that has several.
        forms = {form for secret in secrets for form in _spellings(secret)}
        forms |= {line.strip() for s in secrets for line in s.splitlines() if len(line.strip()) >= _SHORTEST_LINE}
        self._forms = sorted((form.encode() for form in forms if form), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._forms)) or b"(?!)")
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        data = self._held + data
        cut = min((self._partial_start(data, form) for form in self._forms), default=len(data))
        for match in self._pattern.finditer(data):
            if match.start() < cut < match.end():
                cut = match.start()
        self._held = data[cut:]
        return self._pattern.sub(MASK, data[:cut])

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return self._pattern.sub(MASK, held)

    def text(self, text: str) -> str:
        return self._pattern.sub(MASK, text.encode(errors="replace")).decode(errors="replace")

    def json(self, text: str | None) -> str | None:
        return text and json.dumps(self._value(json.loads(text)))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        masked = self.text(str(value))
        return value if masked == str(value) else masked

    @staticmethod
    def _partial_start(data: bytes, form: bytes) -> int:
        start = max(len(data) - len(form) + 1, 0)
        while (start := data.find(form[:1], start)) >= 0:
            if form.startswith(data[start:]):
                return start
            start += 1
        return len(data)
