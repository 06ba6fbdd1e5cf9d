"""Hides secrets in what a job prints and returns, before any of it is stored."""

import json
from typing import Any

from schedapp.runner.masking.secret_search import searches_for
from schedapp.runner.reasons import CUT_MARK

MASK = b"***"
_CUT_MARK = CUT_MARK.encode()


class Masker:
    """For one stream. It holds back only a tail that could be the start of a secret."""

    def __init__(self, secrets: list[str]) -> None:
        self._searches = searches_for(frozenset(secrets))
        self._held = b""
        self._hidden = 0  # How many of the held bytes belong to a mask that is already written.

    def feed(self, data: bytes) -> bytes:
        data = self._held + data
        end = self._unfinished_start(data)
        mark = data.rfind(_CUT_MARK[:1], -len(_CUT_MARK) + 1)
        if mark >= 0 and _CUT_MARK.startswith(data[mark:]):
            end = min(end, self._unfinished_start(data[:mark]))
        masked, self._hidden = self._mask(data, self._hidden, end)
        self._held = data[end:]
        return masked

    def flush(self) -> bytes:
        masked, _ = self._mask(self._held, self._hidden, len(self._held))
        self._held, self._hidden = b"", 0
        return masked

    def text(self, text: str) -> str:
        data = text.encode(errors="replace")
        return self._mask(data, 0, len(data))[0].decode(errors="replace")

    def json(self, text: str | None) -> str | None:
        return text and json.dumps(self._value(json.loads(text)))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        masked = self.text(str(value))
        return value if masked == str(value) else masked

    def _mask(self, data: bytes, position: int, end: int) -> tuple[bytes, int]:
        """Return `data[position:end]` masked, and how many bytes past `end` its last mask covers."""
        written = []
        for start, stop in self._spans(data):
            if start >= end:
                break
            if start >= position:  # Matches that overlap share one mask.
                written += [data[position:start], MASK]
            if stop > position:
                position = stop
        written.append(data[position:end])
        return b"".join(written), max(position - end, 0)

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        spans = []
        for search in self._searches:
            spans += search.spans(data)
        offset = 0
        for before_cut in data.split(_CUT_MARK)[:-1]:
            if (start := self._unfinished_start(before_cut)) < len(before_cut):
                spans.append((offset + start, offset + len(before_cut)))
            offset += len(before_cut) + len(_CUT_MARK)
        return sorted(spans)

    def _unfinished_start(self, data: bytes) -> int:
        return min([search.unfinished_start(data) for search in self._searches], default=len(data))
