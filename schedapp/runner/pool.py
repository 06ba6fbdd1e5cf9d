"""Warm children between attempts."""

from schedapp.runner.process import JobProcess

_KEPT_SECONDS = 600
_DUPLICATE_KEPT_SECONDS = 10


class IdleChildren:
    def __init__(self, most: int) -> None:
        self._most = most
        self._children: list[JobProcess] = []  # The longest idle first.

    def put(self, child: JobProcess, now: float) -> None:
        child.idle_since = now
        self._children.append(child)

    def take(self, key: tuple[object, ...] | None) -> JobProcess | None:
        """A child used for this key. The key None asks for one that has not been used at all."""
        for index in range(len(self._children) - 1, -1, -1):
            if self._children[index].key == key and self._children[index].popen.returncode is None:
                return self._children.pop(index)
        return None

    def has(self, key: tuple[object, ...] | None) -> bool:
        return any(child.key == key for child in self._children)

    def discard(self, child: JobProcess) -> None:
        if child in self._children:
            self._children.remove(child)

    def is_crowded(self) -> bool:
        return len(self._children) > self._most + 1

    def take_surplus(self, now: float) -> list[JobProcess]:
        """Those past the cap or idle too long. One of each kind is kept longer than its duplicates."""
        surplus, kept = list[JobProcess](), list[JobProcess]()
        for child in reversed(self._children):
            is_duplicate = any(other.key == child.key for other in kept)
            too_old = now - child.idle_since > (_DUPLICATE_KEPT_SECONDS if is_duplicate else _KEPT_SECONDS)
            (surplus if child.key is not None and (too_old or len(kept) >= self._most) else kept).append(child)
        self._children = kept[::-1]
        return surplus
